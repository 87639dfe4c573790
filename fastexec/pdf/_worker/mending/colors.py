"""CalGray, whose gamma PDFium ignores."""

import struct

from pikepdf import Name, Pdf, Stream

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj

_SCREEN_GAMMA, _TOLERANCE = 2.2, 0.05
_D50 = struct.pack(">3I", 0xF6D6, 0x10000, 0xD32D)  # the white of every profile


def needs_gamma(space: Obj) -> bool:
    gamma = objects.number(space[1], "/Gamma", 1.0)
    return 0 < gamma < 256 and abs(gamma - _SCREEN_GAMMA) > _TOLERANCE


def apply_gamma(pdf: Pdf, space: Obj) -> None:
    """Turn it, in place, into an ICC space. A spot colour would start as white, not black."""
    if space[0] != Name.ICCBased:  # a page may list it twice
        profile = _gray_profile(objects.number(space[1], "/Gamma", 1.0))
        space[0], space[1] = Name.ICCBased, Stream(pdf, profile, N=1)


def _gray_profile(gamma: float) -> bytes:
    """The least that a profile can be: a header, a table of one tag, and that tag's curve."""
    curve = struct.pack(">4s4xIH2x", b"curv", 1, int(gamma * 256))
    header = struct.pack(">I4xI12s12x4s28x12s48x", 160, 0x02100000, b"mntrGRAYXYZ ", b"acsp", _D50)
    return header + struct.pack(">I4sII", 1, b"kTRC", 144, len(curve)) + curve
