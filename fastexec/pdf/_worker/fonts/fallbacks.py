"""The faces of the font packages that fastexec depends on, and the order in which to try them."""

import functools
import importlib
import importlib.util
import io
import os
from collections.abc import Iterator
from typing import NamedTuple

from fastexec.pdf._worker.fonts.faces import Face

BUILT_IN = frozenset(
    bytes(range(32, 256)).decode("cp1252", "ignore").replace("\x7f", "")
    + "\u0131\u0141\u0142\u02c7\u02c9\u02d8\u02d9\u02da\u02db\u02dd\u03bc\u2044\u2212\ufb01\ufb02"
)
"""The characters that all of PDFium's own text fonts have."""

REGIONS = ("Japan1", "Korea1", "GB1", "CNS1")
"""Adobe's character collections, in the order of their faces in Noto Sans CJK."""


class Style(NamedTuple):
    is_bold: bool = False
    is_italic: bool = False
    is_serif: bool = False
    is_fixed: bool = False
    region: str = "GB1"
    """Whose forms of the ideographs to use."""


def fallbacks(style: Style) -> Iterator[Face]:
    """The likest first. Each is loaded only when it is asked for a glyph."""
    variant = "Bold" * style.is_bold + "Italic" * style.is_italic or "Regular"
    if style.is_fixed:
        yield _in_module(f"FiraMono_{'Bold' if style.is_bold else 'Regular'}")
    if style.is_serif:
        yield _in_file("fontpkg_pt_serif", f"files/PT_Serif-Web-{variant}.ttf")
    yield _in_module(f"NotoSans_{variant}") if style.is_bold else arimo(style.is_italic)
    yield _in_module(f"FiraGO_{variant}")
    for name in ("NotoSansMath", "NotoSansSymbols2", "NotoSansSymbols"):
        yield _in_module(f"{name}_Regular")
    yield cjk(style.region)
    yield _in_module("CascadiaMono_Regular")
    yield _in_module("NotoMusic_Regular")


def arimo(is_italic: bool = False) -> Face:
    """It has the widths of Arial and Helvetica."""
    return _in_file("fontpkg_arimo", f"files/Arimo{'-Italic' * is_italic}[wght].ttf")


def cjk(region: str) -> Face:
    return _in_file("noto_cjk_sans_otc", "NotoSansCJK-Regular.ttc", REGIONS.index(region))


@functools.cache
def _in_file(package: str, path: str, index: int = 0) -> Face:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"the font package {package} is not installed")
    path = os.path.join(os.path.dirname(spec.origin), path)
    return Face(lambda: open(path, "rb"), index)


@functools.cache
def _in_module(name: str) -> Face:
    return Face(lambda: io.BytesIO(importlib.import_module(f"pymupdf_fonts.{name}").fontbuffer))
