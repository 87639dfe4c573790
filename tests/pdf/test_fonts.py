# ruff: noqa: RUF001
"""Text in fonts that a document does not embed."""

import io
from pathlib import Path

import pikepdf
import pytest
from fontTools.agl import UV2AGL
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection

from fastexec import pdf
from fastexec.pdf._worker.fonts import symbols
from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.fonts.fallbacks import BUILT_IN, Style
from fastexec.pdf._worker.fonts.scripts import to_visual_order
from support.pdfs import Page as PlainPage
from support.pdfs import (
    annotated,
    make_pdf,
    one_page,
    resaved,
    showing,
    text_field,
    typed_note,
)
from support.pictures import darkness, draw, ink_box
from support.reference import reference_pages

UNKNOWN = "\u0378\u0379"
"""Letters of a script that no font has, on any system: Unicode has not assigned them."""

SCRIPTS = {
    "polish": "ąęż",
    "vietnamese": "ệữở",
    "cyrillic": "Жщї",
    "greek": "Ωξά",
    "hebrew": "שלם",
    "arabic": "عسپ",
    "thai": "กษฮ",
    "chinese": "测试體",
    "japanese": "あカ働",
    "korean": "한국어",
    "mathematics": "∀∮⊂",
    "check-boxes": "☐☑✔",
}
FONT = "/Resources << /Font << /F @font >> >>"
BOX = "/BBox [0 0 300 100]"
PLACES = {
    "page": showing,
    "simple-font": lambda text: showing(text, kind="simple"),
    "appearance": lambda text: showing(
        text,
        content="",
        entries="/Annots [<< /Subtype /FreeText /Rect [0 0 300 100] /AP << /N @normal >> >>]",
        normal=(f"{BOX} {FONT}", "{}"),
    ),
    "note": lambda text: annotated(typed_note(text, "/Border [0 0 0]")),
    "field": lambda text: annotated(text_field(text)),
}
WIDTHS = f"/FirstChar 32 /LastChar 255 /Widths [{'800 ' * 224}]"
SYMBOLIC = "/FontDescriptor << /Flags 4 >>"


def simple(name, shown, entries="", subtype="TrueType", **more):
    font = f"<< /Type /Font /Subtype /{subtype} /BaseFont /{name} {entries} >>"
    return one_page(f"BT /F 24 Tf 20 40 Td {shown} Tj ET", f"/Font << /F {font} >>", **more)


def numbered(name, shown, inner="", outer="/Encoding /Identity-H", **more):
    """Text that is given as glyph numbers."""
    font = (
        f"<< /Type /Font /Subtype /Type0 /BaseFont /{name} {outer} /DescendantFonts [<< "
        f"/Type /Font /Subtype /CIDFontType2 /BaseFont /{name} /DW 700 {inner} >>] >>"
    )
    return one_page(f"BT /F 24 Tf 20 40 Td [{shown}] TJ ET", f"/Font << /F {font} >>", **more)


def bars(height=500, family="Unheard", style="Regular", characters=UNKNOWN + "A"):
    """A font in which each character is a bar, whose height tells which font was used."""
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    for corner in [(100, height), (500, height), (500, 0)]:
        pen.lineTo(corner)
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "bar": pen.glyph()}
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, characters), "bar"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (600, 100)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": family, "styleName": style})
    font.setupOS2(usWeightClass=700 if style == "Bold" else 400)
    font.setupPost()
    return font.font


def install(font, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    font.save(path)


def bar_height(page):
    """In thousandths of the font's size, to the nearest 250."""
    _, bottom, _, top = ink_box(page)
    return round((top - bottom) / 6) * 250


class TestFallbacks:
    @pytest.mark.parametrize("place", PLACES)
    @pytest.mark.parametrize("script", SCRIPTS)
    def test_each_letter_is_drawn_as_itself(self, renderer, script, place):
        pages = [draw(renderer, PLACES[place](letter)) for letter in SCRIPTS[script]]
        assert [(page.text, page.warnings) for page in pages] == [(c, ()) for c in SCRIPTS[script]]
        assert all(map(ink_box, pages))
        assert len({bytes(page.data) for page in pages}) == len(pages)

    @pytest.mark.parametrize(
        ("text", "cmap"),
        [
            ("测试", "UniGB-UCS2-H"),
            ("體字", "UniCNS-UTF16-H"),
            ("あ働", "UniJIS-UCS2-H"),
            ("한국", "UniKS-UCS2-H"),
        ],
    )
    def test_east_asian_collections(self, renderer, text, cmap):
        page = draw(renderer, showing(text, kind=cmap))
        assert (page.text, page.warnings) == (text, ())
        assert ink_box(page) == pytest.approx((21, 38, 67, 60), abs=3)

    @pytest.mark.parametrize("kind", ["UniJIS-UCS2-H", "mapped"])
    def test_vertical_writing(self, renderer, kind):
        page = draw(renderer, showing("日本語", kind=kind, at="50 90").replace(b"-H ", b"-V "))
        assert ink_box(page) == pytest.approx((39, 19, 61, 88), abs=3)

    @pytest.mark.parametrize(
        "wrapping",
        [
            {
                "content": "/X Do",
                "resources": "/XObject << /X @x >>",
                "x": (f"/Subtype /Form {BOX}", "{}"),
            },
            {
                "content": "/Pattern cs /P scn 0 0 300 100 re f",
                "resources": "/Pattern << /P @x >>",
                "x": (
                    f"/PatternType 1 /PaintType 1 /TilingType 1 /XStep 300 /YStep 100 {BOX} {FONT}",
                    "{}",
                ),
            },
            {
                "content": "BT /T 1 Tf (a) Tj ET",
                "resources": "",
                "entries": "/Resources << /Font << /T @three >> >>",
                "three": "<< /Type /Font /Subtype /Type3 /FontBBox [0 0 300 100] /FirstChar 97 "
                "/FontMatrix [1 0 0 1 0 0] /Widths [300] /Encoding << /Differences [97 /a] >> "
                f"/CharProcs << /a @x >> {FONT} >>",
                "x": ("", "300 0 d0 {}"),
            },
        ],
        ids=["form", "pattern", "type-3-glyph"],
    )
    def test_text_inside_other_things(self, renderer, wrapping):
        plain, wrapped = (draw(renderer, showing("Жук", **more)) for more in ({}, wrapping))
        assert ink_box(wrapped) == pytest.approx(ink_box(plain), abs=1)

    def test_kerning_holds_across_faces(self, renderer):
        kerned = "BT /F 24 Tf 20 40 Td [<0021> -2000 <0022> -1000 <0021>] TJ ET"
        placed = "BT /F 24 Tf 20 40 Td <0021> Tj 63.6 0 Td <0022> Tj 48 0 Td <0021> Tj ET"
        one, other = (draw(renderer, showing("Ж中", content=each)) for each in (kerned, placed))
        assert ink_box(one) == ink_box(other)
        assert darkness(one) == pytest.approx(darkness(other), rel=0.02)

    def test_bold_and_italic(self, renderer):
        plain, bold, italic = (
            draw(renderer, showing("ПП", f"Unheard{style}")) for style in ("", "-Bold", ",Italic")
        )
        assert darkness(bold) > 1.2 * darkness(plain)
        assert italic.data != plain.data

    def test_a_font_with_no_descriptor_or_widths(self, renderer):
        names = "/Encoding << /Differences [1 /aogonek /afii10017] >>"
        page = draw(renderer, simple("Unheard", r"(a\1\2)", names, "Type1"))
        assert (page.text, page.warnings) == ("aąА", ())
        assert ink_box(page)[2] == pytest.approx(62, abs=3)

    def test_a_font_that_a_graphics_state_sets(self, renderer):
        courier = "<< /Type /Font /Subtype /Type1 /BaseFont /Courier >>"
        state = "/ExtGState << /G << /Font [@font 24] >> >>"
        page = draw(renderer, one_page("/G gs BT 40 40 Td (iiiiiiii) Tj ET", state, font=courier))
        assert ink_box(page)[2] == pytest.approx(153, abs=2)

    def test_an_encrypted_file_is_mended_too(self, renderer):

        locked = resaved(showing("Жук"), encryption=pikepdf.Encryption(user="a", owner="b"))
        assert draw(renderer, locked, password="a").data == draw(renderer, showing("Жук")).data

    @pytest.mark.parametrize("name", ["Helvetica", "Times-Bold", "Courier", "Unheard"])
    def test_pdfium_has_the_characters_that_are_left_to_it(self, name):

        characters = sorted(BUILT_IN - set(" \xa0\xad"))
        names = " ".join("/" + UV2AGL.get(ord(c), f"uni{ord(c):04X}") for c in characters)
        font = f"/Subtype /Type1 /BaseFont /{name} /Encoding << /Differences [1 {names}] >>"
        pages = [
            PlainPage(f"BT /F 24 Tf 10 10 Td <{code:02x}> Tj ET", (40, 40))
            for code in range(1, len(characters) + 1)
        ]
        data = make_pdf(*pages).replace(
            b"/Font << ", f"/Font << /F << /Type /Font {font} >> ".encode()
        )
        pictures = zip(characters, reference_pages(data, dpi=72), strict=True)
        assert [char for char, image in pictures if image.convert("L").getextrema()[0] == 255] == []

    @pytest.mark.parametrize(
        ("line", "drawn"),
        [
            ("abc", "abc"),
            ("אב (גד) 12.5", "12.5 (דג) בא"),
            ("a אב 12 b", "a 12 בא b"),
            ("אב ab cd גד", "דג ab cd בא"),
            ("سلام", "\u0645\ufefc\ufeb3"),
            ("ببب ب", "\u0628 \ufe90\ufe92\ufe91"),
        ],
    )
    def test_right_to_left_lines_are_joined_and_ordered(self, line, drawn):
        assert to_visual_order(line) == drawn

    def test_a_thai_tone_mark_clears_the_vowel_under_it(self, renderer):
        vowel, both = (draw(renderer, annotated(text_field(text))) for text in ("ที", "ที่"))
        assert ink_box(both)[3] >= ink_box(vowel)[3] + 3


class TestGlyphNumbers:
    @pytest.mark.parametrize(
        ("name", "numbers", "text"),
        [
            ("ArialMT", [55, 82, 87, 68, 79, 3, 21, 19, 20, 26], "Total 2017"),
            ("TimesNewRomanPSMT", [179, 112, 182, 177, 225, 261, 576, 537, 180], "“é’–łąЖθ”"),
            ("ABCDEF+Calibri-Bold", [100, 381, 288, 859, 1004, 1081, 686], "Toé’0%Ж"),
            ("SymbolMT", [68, 120, 111], "α•→"),
            ("Wingdings-Regular", [131, 190, 57], "▪➢✓"),
        ],
    )
    def test_those_of_common_fonts_come_out_as_letters(self, renderer, name, numbers, text):
        page = draw(renderer, numbered(name, f"<{''.join(f'{n:04x}' for n in numbers)}>"))
        assert (page.text, page.warnings) == (text, ())

    @pytest.mark.parametrize(
        "data",
        [
            numbered("Arial", "<000100020003>", "/CIDToGIDMap @x", x=("", b"\0\0\0$\0%\0&")),
            numbered(
                "Arial", "<004100420043>", outer="/Encoding /Identity-H /ToUnicode /Identity-H"
            ),
            numbered(
                "Arial",
                "(ABC)",
                outer="/Encoding @x",
                x=(
                    "",
                    "1 begincodespacerange <00> <ff> endcodespacerange "
                    "1 begincidrange <20> <7e> 3 endcidrange",
                ),
            ),
        ],
        ids=["glyph-table", "identity-map", "own-cmap"],
    )
    def test_other_ways_to_give_them(self, renderer, data):
        page, plain = draw(renderer, data), draw(renderer, numbered("Arial", "<002400250026>"))
        assert (page.text, page.warnings, page.data) == ("ABC", (), plain.data)

    def test_a_guess_is_owned_up_to(self, renderer):
        page = draw(renderer, numbered("Unheard", "<002400250026>"))
        assert page.text == "ABC"
        assert page.warnings[0].startswith("letters are guessed for the font Unheard")


class TestSymbols:
    @pytest.mark.parametrize("entries", [SYMBOLIC, f"{SYMBOLIC} /Encoding /WinAnsiEncoding", ""])
    @pytest.mark.parametrize("subtype", ["Type1", "TrueType"])
    @pytest.mark.parametrize(
        ("name", "shown", "text"),
        [
            ("Symbol", "<61a5d6>", "α∞√"),
            ("SymbolMT", "<61a5d6>", "α∞√"),
            ("ZapfDingbats", "(4l8)", "✔●✘"),
            ("ZapfDingbatsITC", "(4l8)", "✔●✘"),
            ("Wingdings", "<fcfea86c6e>", "✓☑◻●■"),
            ("Wingdings#202", "(PR)", "✓☑"),
        ],
    )
    def test_they_are_not_latin_letters(self, renderer, name, shown, text, subtype, entries):
        page = draw(renderer, simple(name, shown, f"{WIDTHS} {entries}", subtype))
        assert (page.text, page.warnings) == (text, ())
        assert ink_box(page)[2] > 20 + 19.2 * (len(text) - 1)

    @pytest.mark.parametrize(
        "name", ["Symbol", "Dingbats", "Wingdings", "Wingdings 2", "Wingdings 3", "Webdings"]
    )
    def test_the_fallbacks_have_them_all(self, name):
        catalog = FontCatalog([])
        characters = symbols.symbol_codes(name).values()
        assert [char for char in characters if not catalog.covering(char, Style())] == []


class TestWarnings:
    @pytest.mark.parametrize("place", PLACES)
    def test_a_missing_font_is_named(self, renderer, place):
        [warning] = draw(renderer, PLACES[place]("a" + UNKNOWN)).warnings
        assert warning.startswith("text is blank where the font ")

    def test_the_command_reports_it_and_succeeds(self, render):
        Path("a.pdf").write_bytes(showing(UNKNOWN))
        outcome = render("a.pdf")
        assert outcome.status == 0
        assert "warning: a.pdf, page 1: text is blank where the font Unheard" in outcome.messages

    def test_a_skipped_page_keeps_its_warning_until_the_font_arrives(self, renderer):
        Path("a.pdf").write_bytes(showing(UNKNOWN))
        Path("b.pdf").write_bytes(showing("Жук"))
        Path("fonts").mkdir()

        def run():
            report = renderer.render_files(["a.pdf", "b.pdf"], "out", font_dir="fonts")
            return report.rendered, len(report.warnings)

        assert (run(), run()) == ((2, 1), (0, 1))
        install(bars(), "fonts/new/a.ttf")
        assert (run(), run()) == ((1, 0), (0, 0))  # though the workers listed the fonts before

    @pytest.mark.parametrize(
        "data", [showing(UNKNOWN, content="3 Tr {}"), showing("a\u200b\u2003")]
    )
    def test_invisible_text_needs_no_font(self, renderer, data):
        assert draw(renderer, data).warnings == ()

    def test_a_damaged_font_is_replaced(self, renderer):
        page = draw(renderer, showing("Жук", descriptor="/FontFile2 @file", file=("", "junk" * 50)))
        assert page.warnings == ("the font Unheard is damaged, so another stands in for it",)
        assert page.data == draw(renderer, showing("Жук")).data

    def test_an_embedded_font_is_left_alone(self, renderer):
        bars(750).save(file := io.BytesIO())
        descriptor = "/Encoding /WinAnsiEncoding /FontDescriptor << /Flags 32 /FontFile2 @file >>"
        data = simple("Unheard", "(A)", descriptor, file=("", file.getvalue()))
        page = draw(renderer, data)
        assert (bar_height(page), page.warnings) == (750, ())


class TestInstalledFonts:
    @pytest.mark.parametrize("kind", ["mapped", "simple"])
    @pytest.mark.parametrize("text", ["A", UNKNOWN])
    def test_folders_are_searched_in_order(self, renderer, kind, text):
        install(bars(250), "low/a.ttf")
        install(bars(750), "high/a.ttf")
        for folders, height in [(["low", "high"], 250), (["high", "low"], 750)]:
            assert bar_height(draw(renderer, showing(text, kind=kind), font_dir=folders)) == height

    @pytest.mark.parametrize("folder", [".fonts", ".local/share/fonts/deep"])
    def test_the_users_own_come_after_the_given_ones(self, monkeypatch, folder):
        monkeypatch.setenv("HOME", str(Path.cwd()))
        monkeypatch.delenv("XDG_DATA_HOME", raising=False)
        install(bars(250), f"{folder}/a.ttf")
        install(bars(750), "given/a.ttf")
        with pdf.Renderer(1) as renderer:
            pages = [draw(renderer, showing("A"), font_dir=given) for given in (None, "given")]
        assert list(map(bar_height, pages)) == [250, 750]

    def test_linked_folders_are_followed_even_in_a_loop(self, renderer):
        install(bars(), "elsewhere/a.ttf")
        Path("fonts").mkdir()
        Path("fonts/link").symlink_to("../elsewhere")
        Path("elsewhere/back").symlink_to("../fonts")
        Path("fonts/broken.ttf").write_bytes(b"junk")
        assert bar_height(draw(renderer, showing(UNKNOWN), font_dir="fonts")) == 500

    @pytest.mark.parametrize(("name", "height"), [("One", 250), ("Two", 500), ("Two-Bold", 750)])
    def test_each_face_of_a_collection_is_found(self, renderer, name, height):
        collection = TTCollection()
        collection.fonts = [bars(250, "One"), bars(500, "Two"), bars(750, "Two", "Bold")]
        install(collection, "fonts/a.ttc")
        assert bar_height(draw(renderer, showing("A", name), font_dir="fonts")) == height

    def test_any_of_them_serves_for_what_no_fallback_has(self, renderer):
        install(bars(family="Other"), "fonts/a.ttf")
        page = draw(renderer, showing(UNKNOWN), font_dir="fonts")
        assert (bar_height(page), page.warnings) == (500, ())

    def test_fallbacks_fill_its_gaps(self, renderer):
        install(bars(), "fonts/a.ttf")
        data = simple("Unheard", "(xyz)", "/Encoding /WinAnsiEncoding")
        assert ink_box(draw(renderer, data, font_dir="fonts"))[2] > 50

    def test_a_folder_serves_only_the_call_that_names_it(self, renderer):
        install(bars(), "fonts/a.ttf")
        for _ in range(3):
            assert ink_box(draw(renderer, showing(UNKNOWN), font_dir="fonts"))
            assert not ink_box(draw(renderer, showing(UNKNOWN)))


def test_a_page_is_the_same_whatever_was_drawn_before():
    documents = [
        *(showing("直骨", kind=f"Uni{region}-UCS2-H") for region in ("JIS", "GB", "KS")),
        *(showing("Жук a", name, kind="simple") for name in ("Unheard", "Unheard-Bold", "Arial")),
        *(simple(name, "(Latin)", WIDTHS) for name in ("Unheard", "Unheard-Bold", "SymbolMT")),
        simple("Unheard", "(Latin)"),
        annotated(text_field("Жук 直")),
    ]
    runs = []
    for order in (documents, documents[::-1]):
        with pdf.Renderer(1) as renderer:
            runs.append({data: draw(renderer, data).data for data in order})
    assert [runs[0][data] == runs[1][data] for data in documents] == [True] * len(documents)
