"""The binding declares PDFium's constants and structures itself, as it has no headers."""

import ctypes
import re

import pypdfium2_raw

from support.manual import ROOT

DECLARATIONS = (ROOT / "fastexec/pdf/_worker/drawing/binding/api.pyx").read_text()


def test_the_constants_are_pdfiums():
    constants = dict(re.findall(r"^    (F\w+) = (\d+)$", DECLARATIONS, re.MULTILINE))
    assert len(constants) > 20
    assert constants == {name: str(getattr(pypdfium2_raw, name)) for name in constants}


def test_the_settings_have_room_for_all_of_pdfiums():
    [words] = re.findall(r"size_t\[(\d+)\] unused", DECLARATIONS)
    for settings in (pypdfium2_raw.FPDF_LIBRARY_CONFIG, pypdfium2_raw.FPDF_FORMFILLINFO):
        assert ctypes.sizeof(settings) <= int(words) * ctypes.sizeof(ctypes.c_size_t)


def test_the_font_callbacks_are_in_pdfiums_order():
    assert [field[0] for field in pypdfium2_raw.FPDF_SYSFONTINFO._fields_] == [
        *("version", "Release", "EnumFonts", "MapFont", "GetFont", "GetFontData"),
        *("GetFaceName", "GetFontCharset", "DeleteFont"),
    ]
