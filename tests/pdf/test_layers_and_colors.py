"""Layers' default states, and CalGray."""

import pytest

from support.pdfs import HELVETICA, annotated, one_page
from support.pictures import SQUARE, color_at, draw, ink_box

DRAWING = f"{SQUARE} BT /F 20 Tf 100 40 Td (Layer) Tj ET"
LAYERS = {
    "on": "<< /Type /OCG /Name (on) >>",
    "off": "<< /Type /OCG /Name (off) >>",
    "hinted_on": "<< /Type /OCG /Name (a) /Usage << /View << /ViewState /ON >> >> >>",
    "hinted_off": "<< /Type /OCG /Name (b) /Usage << /View << /ViewState /OFF >> >> >>",
}
USUAL = "/OFF [@off @hinted_on]"
GRAY = "[/CalGray << /WhitePoint [0.95 1 1.09] /Gamma {} >>]"


def on_layer(place, marker, default=USUAL):
    more = {
        "catalog": f"/OCProperties << /OCGs [@{' @'.join(LAYERS)}] /D << {default} >> >>",
        "form": (f"/Subtype /Form /BBox [0 0 300 100] /Resources << {HELVETICA} >>", DRAWING),
        **LAYERS,
    }
    if place == "content":
        resources = f"{HELVETICA} /Properties << /L {marker} >>"
        return one_page(f"/OC /L BDC /Span BMC EMC {DRAWING} EMC", resources, **more)
    if place == "form":
        more["form"] = f"{more['form'][0]} /OC {marker}", DRAWING
        return one_page("/X Do", "/XObject << /X @form >>", **more)
    kind = "/Widget /FT /Tx /T (a)" if place == "field" else "/Stamp"
    more["normal"] = more.pop("form")
    return annotated(f"/Subtype {kind} /AP << /N @normal >> /OC {marker}", **more)


def rule(entries):
    return f"<< /Type /OCMD {entries} >>"


@pytest.mark.parametrize("place", ["content", "form", "annotation", "field"])
@pytest.mark.parametrize(
    ("marker", "default", "is_shown"),
    [
        ("@on", USUAL, True),
        ("@off", USUAL, False),
        ("@on", "/BaseState /OFF", False),
        ("@on", "/BaseState /OFF /ON [@on]", True),
        ("@hinted_on", USUAL, False),
        ("@hinted_off", "/AS [<< /Event /View /Category [/View] /OCGs [@hinted_off] >>]", False),
        (rule("/OCGs @off"), USUAL, False),
        (rule("/OCGs [@on @off]"), USUAL, True),
        (rule("/OCGs [@on @off] /P /AllOn"), USUAL, False),
        (rule("/OCGs [@on @off] /P /AnyOff"), USUAL, True),
        (rule("/OCGs [@on @off] /P /AllOff"), USUAL, False),
        (rule("/VE [/And @on [/Not @off]]"), USUAL, True),
        (rule("/OCGs [@on] /VE [/Or @off [/Not @on]]"), USUAL, False),
    ],
)
def test_picture_and_text_obey_the_default_state(renderer, place, marker, default, is_shown):
    page = draw(renderer, on_layer(place, marker, default))
    assert (bool(ink_box(page)), page.text, page.warnings) == (is_shown, "Layer" * is_shown, ())


def test_hidden_text_still_moves_what_follows(renderer):
    content = (
        "BT /F 20 Tf 20 TL 20 90 Td /OC /L BDC (a) ' (b) ' (c) ' (d) ' EMC 0 50 Td (Shown) Tj ET"
    )
    catalog = "/OCProperties << /OCGs [@off] /D << /OFF [@off] >> >>"
    resources = f"{HELVETICA} /Properties << /L @off >>"
    assert draw(renderer, one_page(content, resources, catalog=catalog, **LAYERS)).text == "Shown"


@pytest.mark.parametrize(("gamma", "level"), [(1, 188), (1.8, 146), (2.2, 128)])
@pytest.mark.parametrize(
    ("content", "image"),
    [
        (f"/C cs 0.502 sc {SQUARE}", ("", "")),
        ("/I Do", ("/ColorSpace @space", b"\x80")),
        ("/I Do", ("/ColorSpace @space /Decode [1 0]", b"\x7f")),
        ("/I Do", ("/ColorSpace [/Indexed @space 1 <0080>]", b"\x01")),
    ],
    ids=["fill", "image", "inverted", "palette"],
)
def test_calgray_has_its_gamma(renderer, content, image, gamma, level):
    data = one_page(
        content if "re f" in content else f"40 0 0 40 20 30 cm {content}",
        "/ColorSpace << /C @space >> /XObject << /I @image >>",
        image=(f"/Subtype /Image /Width 1 /Height 1 /BitsPerComponent 8 {image[0]}", image[1]),
        space=GRAY.format(gamma),
    )
    assert color_at(draw(renderer, data), 40, 50) == pytest.approx([level] * 3, abs=2)


def test_calgray_starts_black(renderer):
    data = one_page(f"/C cs {SQUARE}", f"/ColorSpace << /C {GRAY.format(1)} >>")
    assert color_at(draw(renderer, data), 40, 50) == [0, 0, 0]


def test_an_inline_image_has_its_gamma_too(renderer):
    spaces = f"/ColorSpace << /C {GRAY.format(1)} >>"
    inline = "300 0 0 100 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /C /F /AHx ID 80> EI"
    image, fill = (
        color_at(draw(renderer, one_page(content, spaces)), 40, 50)[0]
        for content in (inline, f"/C cs 0.502 sc {SQUARE}")
    )
    assert 180 < image == pytest.approx(fill, abs=2)
