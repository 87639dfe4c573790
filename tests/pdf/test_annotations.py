"""Annotations and form fields that have no appearance, or a poor one."""

import pytest

from support.pdfs import HELVETICA, annotated, text_field, text_string, typed_note
from support.pictures import color_at, darkness, draw, ink_box

RED, BLUE, WHITE = [255, 0, 0], [0, 0, 255], [255, 255, 255]
PEN = "/C [1 0 0] /BS << /W 4 >>"
LINE = f"/Subtype /Line /L [20 50 280 50] {PEN}"
CHECK_BOX = "/Subtype /Widget /FT /Btn /T (a) /Rect [20 30 60 70]"
REMAKE = "/NeedAppearances true"


def saying(text):
    return f"/BBox [0 0 280 60] /Resources << {HELVETICA} >>", f"BT /F 20 Tf 5 20 Td ({text}) Tj ET"


@pytest.mark.parametrize(
    ("annotation", "colors"),
    [
        (LINE, {(150, 50): RED, (150, 60): WHITE}),
        (f"{LINE} /LL 20", {(150, 70): RED, (20, 60): RED, (150, 50): WHITE}),
        (f"{LINE} /LE [/None /ClosedArrow] /IC [0 0 1]", {(263, 50): BLUE, (37, 50): RED}),
        (f"{LINE} /CA 0.5", {(150, 50): [255, 127, 127]}),
        (
            f"/Subtype /Polygon /Vertices [20 30 280 30 150 70] {PEN} /IC [0 0 1]",
            {(150, 30): RED, (150, 45): BLUE},
        ),
        (
            f"/Subtype /PolyLine /Vertices [20 30 150 70 280 30] {PEN}",
            {(150, 69): RED, (150, 30): WHITE},
        ),
        (f"/Subtype /Ink /InkList [[20 50 280 50]] {PEN} /Rect [0 0 0 0]", {(150, 50): RED}),
        (f"/Subtype /Ink /InkList [[20 50 280 50]] {PEN} /Rect [0 0 9 9]", {(150, 50): RED}),
        ("/Subtype /Highlight /C [1 0 0]", {(150, 50): RED}),
        ("/Subtype /Caret /C [0 0 1]", {(150, 30): BLUE}),
        ("/Subtype /FileAttachment /C [0 0 1]", {(150, 50): BLUE}),
        ("/Subtype /Sound /C [0 0 1]", {(150, 50): BLUE}),
        ("/Subtype /Redact /BS << /W 4 >> /IC [0 0 0]", {(150, 20): RED, (150, 50): WHITE}),
    ],
)
def test_shapes_are_drawn(renderer, annotation, colors):
    page = draw(renderer, annotated(annotation))
    assert page.warnings == ()
    for place, color in colors.items():
        assert color_at(page, *place) == pytest.approx(color, abs=2)


@pytest.mark.parametrize(
    ("annotation", "options"),
    [
        (f"{LINE} /F 2", {}),
        (f"{LINE} /F 32", {}),
        (LINE, {"annotations": False}),
        (text_field("Ж"), {"forms": False}),
    ],
)
def test_what_is_hidden_stays_so(renderer, annotation, options):
    page = draw(renderer, annotated(annotation), **options)
    assert (ink_box(page), page.text) == (None, "")


def test_they_turn_with_the_page(renderer):
    page = draw(renderer, annotated(LINE, entries="/Rotate 90"))
    assert ink_box(page) == pytest.approx((48, 20, 52, 280), abs=1)


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        ("/Subtype /Stamp /Name /NotApproved", "Not Approved"),
        ("/Subtype /Line /L [20 50 280 50] /Border [0 0 0] /Cap true /Contents (12 cm)", "12 cm"),
        ("/Subtype /FreeText /Border [0 0 0] /RC (<p>Rich &amp; plain</p>)", "Rich & plain"),
        ("/Subtype /FreeText /BS << /W 0 >> /DA (1 0 0 rg) /Contents (No font)", "No font"),
        ("/Subtype /Stamp /AP << /N << /Only @normal >> >>", "Its own"),
    ],
)
def test_words_are_drawn(renderer, annotation, text):
    page = draw(renderer, annotated(annotation, normal=saying("Its own")))
    assert (page.text.strip(), page.warnings) == (text, ())
    assert darkness(page) > 15


def test_a_long_note_wraps(renderer):
    left, bottom, right, top = ink_box(
        draw(renderer, annotated(typed_note("word " * 9, "/BS << /W 0 >>")))
    )
    assert 10 <= left < right <= 290
    assert top - bottom > 30


class TestFields:
    @pytest.mark.parametrize(("alignment", "middle"), [(0, 22), (1, 150), (2, 278)])
    def test_attributes_are_inherited(self, renderer, alignment, middle):
        parent = f"<< /FT /Tx /T (a) /Q {alignment} /DA (/Helv 20 Tf 0 g) /V {text_string('Ж')} >>"
        page = draw(renderer, annotated("/Subtype /Widget /Parent @parent", parent=parent))
        left, _, right, _ = ink_box(page)
        assert (page.text, (left + right) / 2) == ("Ж", pytest.approx(middle, abs=2))

    @pytest.mark.parametrize(
        ("value", "entries", "box"),
        [
            ("ШШШ", "", (14, 44, 67, 58)),
            ("ШШШ", "/MK << /R 90 >>", (142, 24, 156, 77)),
            ("ШШШ", "/Ff 16777216 /MaxLen 4", (37, 44, 193, 58)),
            ("Ш\rШ", "/Ff 4096", (14, 38, 30, 75)),
        ],
        ids=["plain", "turned", "comb", "multiline"],
    )
    def test_layout(self, renderer, value, entries, box):
        page = draw(renderer, annotated(text_field(value, entries)))
        assert ink_box(page) == pytest.approx(box, abs=2)

    @pytest.mark.parametrize("value", ["new", "Жук"])
    @pytest.mark.parametrize("form", ["", REMAKE])
    def test_an_appearance_is_remade_only_if_the_form_asks(self, renderer, form, value):
        field = text_field(value, "/AP << /N @normal >>")
        page = draw(renderer, annotated(field, form, normal=saying("a stale appearance")))
        assert page.text == (value if form else "a stale appearance")
        assert (ink_box(page)[2] < 100) == bool(form)

    @pytest.mark.parametrize(
        ("entries", "is_on"),
        [
            ("/V /Yes /AS /Yes", True),
            ("/V /On /AS /On", True),
            ("/V /Off /AS /Off", False),
            ("/Ff 32768 /V /a /AS /a", True),
            ("/Ff 32768 /V /a /AS /Off", False),
            ("/V /Yes /AS /Off /AP << /N << /Yes @normal >> >>", False),
        ],
    )
    def test_check_boxes_and_radio_buttons(self, renderer, entries, is_on):
        page = draw(renderer, annotated(f"{CHECK_BOX} {entries}", normal=saying("x")))
        assert (page.to_pil().crop((25, 35, 55, 65)).convert("L").getextrema()[0] < 99) == is_on
        assert (page.text, page.warnings) == ("", ())

    @pytest.mark.parametrize(
        ("name", "form"), [("ZaDb", ""), ("Z", "/DR << /Font << /Z @font >> >>")]
    )
    def test_an_appearance_may_rely_on_the_forms_fonts(self, renderer, name, form):
        def ticked(resources):
            normal = f"/BBox [0 0 40 40] {resources}", f"BT /{name} 30 Tf 5 9 Td (4) Tj ET"
            font = "<< /Type /Font /Subtype /Type1 /BaseFont /ZapfDingbats >>"
            box = f"{CHECK_BOX} /V /Yes /AS /Yes /AP << /N << /Yes @normal >> >>"
            return draw(renderer, annotated(box, form, normal=normal, font=font)).data

        assert ticked("") == ticked(f"/Resources << /Font << /{name} @font >> >>")

    def test_mending_one_leaves_the_others_as_they_were(self, renderer):
        def left_half(other):
            both = f"/Annots [@annotation << {other} >>]"
            data = annotated(text_field("Latin", "/Rect [10 20 140 80]"), entries=both)
            return draw(renderer, data).to_pil().crop((0, 0, 145, 100)).tobytes()

        assert left_half("/Subtype /Stamp /Rect [160 20 290 80]") == left_half("/Subtype /Link")


@pytest.mark.parametrize("selection", ["/V (b)", "/V [(b)]"])
@pytest.mark.parametrize("label", ["Two", "Два"])
def test_a_list_shows_its_selection(renderer, selection, label):
    options = f"/Opt [(a) [(b) {text_string(label)}] (c)]"
    field = f"/Subtype /Widget /FT /Ch /T (x) /Rect [0 0 300 100] /DA (/Helv 20 Tf) {options}"
    page = draw(renderer, annotated(f"{field} {selection}"))
    assert [color_at(page, 250, y) == WHITE for y in (88, 65, 42)] == [True, False, True]
