# ruff: noqa: RUF001
"""A page's text is what its picture shows."""

import pytest

from support.pdfs import HELVETICA, annotated, showing, text_field, text_string, typed_note
from support.pictures import draw

CHOICES = f"/Subtype /Widget /FT /Ch /T (a) /V (b) /Opt [[(a) (One)] [(b) {text_string('Два')}]]"


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (text_field("Filled in"), "Page\nFilled in"),
        (text_field("one\rtwo", "/Ff 4096"), "Page\none\ntwo"),
        (text_field("secret", "/Ff 8192"), "Page\n******"),
        (text_field("123", "/Ff 16777216 /MaxLen 9"), "Page\n123"),
        (text_field("Off the page", "/Rect [400 0 500 50]"), "Page"),
        (text_field("Hidden", "/F 2"), "Page"),
        (f"{CHOICES} /Ff 131072", "Page\nДва"),
        (CHOICES, "Page\nOne\nДва"),
        ("/Subtype /Widget /FT /Btn /Ff 65536 /T (a) /MK << /CA (Send) >>", "Page\nSend"),
        (typed_note("Typed note"), "Page\nTyped note"),
        ("/Subtype /Text /Contents (Only in a pop-up)", "Page"),
        ("/Subtype /Stamp /AS /Off /AP << /N << /On @content >> >>", "Page"),
    ],
)
def test_fields_and_notes_follow_the_pages_own(renderer, annotation, text):
    data = annotated(annotation, content="BT /F 9 Tf 9 85 Td (Page) Tj ET", resources=HELVETICA)
    assert draw(renderer, data).text == text


def test_characters_of_two_units_do_not_cut_it_short(renderer):
    assert draw(renderer, showing("𝐀𝐁𝐂𝐃 end")).text == "𝐀𝐁𝐂𝐃 end"


def test_one_character_at_a_time(renderer):
    content = "BT /F 24 Tf 20 40 Td <4E2D> Tj 24 0 Td <6587> Tj ET"
    assert draw(renderer, showing("", kind="UniGB-UCS2-H", content=content)).text == "中文"


@pytest.mark.parametrize("text", ["אב (גד) הו", "אב [גד]", "سم (عل) من"])
@pytest.mark.parametrize("stores_looks", [False, True])
def test_brackets_face_inwards_in_right_to_left_text(renderer, text, stores_looks):
    drawn = text[::-1].translate(str.maketrans("()[]", ")(][") if stores_looks else {})
    assert draw(renderer, showing(drawn)).text == text
