"""A document's font: what it is called, how it looks, and which characters its codes stand for."""

import functools
import re
from collections.abc import Iterator

import pikepdf
from pikepdf import Stream

from fastexec.pdf._worker.fonts.fallbacks import REGIONS, Style
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.inventory import Content
from fastexec.pdf._worker.reading.objects import Obj

_FIXED, _SERIF, _ITALIC, _FORCE_BOLD = 1, 2, 1 << 6, 1 << 18
_BASE_ENCODINGS = {"WinAnsiEncoding": "cp1252", "MacRomanEncoding": "mac_roman"}
_LONGEST_RANGE = 1 << 16

_TWO_BYTES = rb"(?s).."
_LEAD_AND_TRAIL = rb"(?s)[\x81-\xfe].|."
# For the standard CMaps: their names, Python's codec for them, and the pattern of one code.
_CMAPS = (
    ("Uni.*-(UCS2|UTF16)", "utf-16-be", rb"(?s)[\xd8-\xdb]...|.."),
    ("GBK2K", "gb18030", rb"(?s)[\x81-\xfe][0-9]..|[\x81-\xfe].|."),
    ("GB.*EUC", "gbk", _LEAD_AND_TRAIL),
    ("(ET|ETen|ETenms)-B5|B5pc", "cp950", _LEAD_AND_TRAIL),
    ("HKscs-B5", "big5hkscs", _LEAD_AND_TRAIL),
    ("90m?s?p?-RKSJ", "cp932", rb"(?s)[\x81-\x9f\xe0-\xfc].|."),
    ("EUC", "euc_jp", _LEAD_AND_TRAIL),
    ("KSC.*(EUC|UHC)", "cp949", _LEAD_AND_TRAIL),
)
_REGIONS_BY_NAME = (
    ("Japan1", "mincho|ms-?p?gothic|meiryo|yu-?gothic|heisei|koz|hira"),
    ("Korea1", "batang|dotum|gulim|gungsuh|malgun|myeongjo|nanum"),
    ("CNS1", "mingliu|jhenghei|msung|dfkai"),
)


class PdfFont:
    def __init__(self, entries: Obj) -> None:
        self.entries = entries
        self.is_composite = objects.name(entries, "/Subtype") == "Type0"
        descendants = objects.dictionaries(entries, "/DescendantFonts")
        self.descendant = descendants[0] if self.is_composite and descendants else entries
        self.descriptor = objects.dictionary(self.descendant, "/FontDescriptor")
        self.name = objects.name(self.descendant, "/BaseFont") or objects.name(entries, "/BaseFont")
        files = (self.descriptor.get(f"/FontFile{number}") for number in ("", 2, 3))
        self.program: Obj = next((file for file in files if isinstance(file, Stream)), None)
        self.is_embedded = self.program is not None or "/CharProcs" in entries
        self.encoding_name = objects.name(entries, "/Encoding")

    @property
    def collection(self) -> str | None:
        """Adobe's East Asian character collection that its glyph numbers belong to, if any."""
        ordering = objects.name(objects.dictionary(self.descendant, "/CIDSystemInfo"), "/Ordering")
        return ordering if ordering in REGIONS else None

    @property
    def has_glyph_codes(self) -> bool:
        """Whether its codes are the glyph numbers of a particular font file."""
        is_identity = self.encoding_name.startswith("Identity")
        return self.is_composite and is_identity and self.collection is None

    @functools.cached_property
    def style(self) -> Style:
        flags, name = objects.integer(self.descriptor, "/Flags"), self.name.lower()
        by_name = (region for region, names in _REGIONS_BY_NAME if re.search(names, name))
        return Style(
            is_bold=bool(flags & _FORCE_BOLD or re.search("bold|black|heavy|demi", name)),
            is_italic=bool(flags & _ITALIC or re.search("italic|oblique", name)),
            is_serif=bool(flags & _SERIF or re.search("times|georgia|garamond|cambria", name)),
            is_fixed=bool(flags & _FIXED or re.search("courier|mono|consolas", name)),
            region=self.collection or next(by_name, "GB1"),
        )

    def split(self, string: bytes) -> list[bytes]:
        """A string's codes."""
        if not self.is_composite:
            return [string[place : place + 1] for place in range(len(string))]
        return re.findall(self._cmap[2] if self._cmap else _TWO_BYTES, string)

    def encoded_text(self, code: bytes) -> str | None:
        """What its encoding says that a code is, if it says."""
        if self.is_composite:
            return (code.decode(self._cmap[1], "ignore") or None) if self._cmap else None
        if code[0] in self.differences:
            return self.differences[code[0]]
        return (code.decode(self.base_codec, "ignore") or None) if self.base_codec else None

    @functools.cached_property
    def base_codec(self) -> str | None:
        base = objects.name(objects.dictionary(self.entries, "/Encoding"), "/BaseEncoding")
        return _BASE_ENCODINGS.get(base or self.encoding_name)

    @functools.cached_property
    def differences(self) -> dict[int, str | None]:
        """The text of each code that a simple font names, or None if the name means nothing."""
        items = objects.as_list(objects.dictionary(self.entries, "/Encoding").get("/Differences"))
        if not items:
            return {}
        from fontTools.agl import toUnicode  # slow to import

        found: dict[int, str | None] = {}
        code = 0
        for item in items:
            if isinstance(item, int):
                code = item
            else:
                name = objects.as_name(item)
                found[code] = " " if name == ".notdef" else toUnicode(name) or None
                code += 1
        return found

    @functools.cached_property
    def to_unicode(self) -> dict[int, str]:
        """Its /ToUnicode map, without the entries that only say "unknown"."""
        cmap = self.entries.get("/ToUnicode")
        pairs = _read_cmap(cmap) if isinstance(cmap, Stream) else ()
        texts = {code: data.decode("utf-16-be", "ignore") for code, data in pairs}
        return {code: text for code, text in texts.items() if text.strip("\0\ufffd\uffff")}

    @functools.cached_property
    def _cmap(self) -> tuple[str, str, bytes] | None:
        return next((cmap for cmap in _CMAPS if re.match(cmap[0], self.encoding_name)), None)


def _read_cmap(cmap: Obj) -> Iterator[tuple[int, bytes]]:
    """A CMap has the syntax of a content stream."""
    try:
        instructions = Content(cmap, None, None).parse("endbfchar endbfrange")
    except (pikepdf.PdfError, TypeError):
        return
    for operands, operator in instructions:
        size = 2 if str(operator) == "endbfchar" else 3
        for *bounds, target in zip(*[iter(operands)] * size, strict=False):
            if not all(isinstance(bound, pikepdf.String) for bound in bounds):
                continue
            first, last = (int.from_bytes(bytes(bound)) for bound in (bounds[0], bounds[-1]))
            codes = range(first, min(last, first + _LONGEST_RANGE) + 1)
            if isinstance(target, pikepdf.String):
                start, width = int.from_bytes(bytes(target)), max(len(bytes(target)), 2)
                yield from (
                    (code, (start + code - first).to_bytes(width + 1)[1:]) for code in codes
                )
            else:
                strings = (
                    item for item in objects.as_list(target) if isinstance(item, pikepdf.String)
                )
                yield from zip(codes, map(bytes, strings), strict=False)
