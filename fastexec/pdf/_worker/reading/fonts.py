"""A document's font: what it is called, how it looks, and which characters its codes stand for."""

import functools
import re
from collections.abc import Iterator

import pikepdf
from pikepdf import Stream
lazy from fontTools.agl import toUnicode

from fastexec.pdf._worker.fonts.fallbacks import REGIONS, Style
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.inventory import Content
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.streams import read_content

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
        is_direct = self.encoding_name.startswith("Identity") or bool(self._own_cids)
        return self.is_composite and is_direct and self.collection is None

    def cid_of(self, code: bytes) -> int:
        """For a font that has glyph codes: the number under which it lists a code's width."""
        number = int.from_bytes(code)
        return self._own_cids.get(number, 0) if self._own_cids else number

    def glyph_of(self, code: bytes) -> int:
        """For such a font: the number of a code's glyph in the font file."""
        cid = self.cid_of(code)
        return (
            int.from_bytes(self._glyph_table[2 * cid : 2 * cid + 2]) if self._glyph_table else cid
        )

    def mapped_text(self, code: bytes) -> str | None:
        """What /ToUnicode says that a code is, if it says."""
        if objects.name(self.entries, "/ToUnicode").startswith("Identity"):
            return code.rjust(2, b"\0").decode("utf-16-be", "ignore").strip("\0") or None
        return self.to_unicode.get(int.from_bytes(code))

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
        return re.findall(self._cmap[2] if self._cmap else self._own_code_pattern, string)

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
        found: dict[int, str | None] = {}
        code, is_dingbats = 0, "dingbats" in self.name.lower()
        for item in items:
            if isinstance(item, int):
                code = item
            else:
                name = objects.as_name(item)
                found[code] = " " if name == ".notdef" else toUnicode(name, is_dingbats) or None
                code += 1
        return found

    @functools.cached_property
    def to_unicode(self) -> dict[int, str]:
        """Its /ToUnicode map, without the entries that only say "unknown"."""
        pairs = _read_cmap(self.entries.get("/ToUnicode"), "bf")
        texts = {code: data.decode("utf-16-be", "ignore") for code, data in pairs}
        return {code: text for code, text in texts.items() if text.strip("\0\ufffd\uffff")}

    @functools.cached_property
    def _cmap(self) -> tuple[str, str, bytes] | None:
        return next((cmap for cmap in _CMAPS if re.match(cmap[0], self.encoding_name)), None)

    @functools.cached_property
    def _own_cids(self) -> dict[int, int]:
        """By code, if its CMap is in the document."""
        pairs = _read_cmap(self.entries.get("/Encoding"), "cid")
        return {code: int.from_bytes(cid) for code, cid in pairs}

    @functools.cached_property
    def _own_code_pattern(self) -> bytes:
        ranges = _entries_of(self.entries.get("/Encoding"), "endcodespacerange", 2)
        patterns = [
            b"".join(
                b"[\\x%02x-\\x%02x]" % (min(ends), max(ends))
                for ends in zip(low, high, strict=False)
            )
            for low, high in ranges
            if isinstance(low, bytes) and isinstance(high, bytes) and low and high
        ]
        return b"(?s)" + b"|".join([*patterns, b"."]) if patterns else _TWO_BYTES

    @functools.cached_property
    def _glyph_table(self) -> bytes:
        table = self.descendant.get("/CIDToGIDMap")
        return read_content(table)[0] if isinstance(table, Stream) else b""


def _read_cmap(cmap: Obj, kind: str) -> Iterator[tuple[int, bytes]]:
    """Each code and its target. `kind` is "bf" for text, or "cid" for numbers."""
    singles = ((code, code, target) for code, target in _entries_of(cmap, f"end{kind}char", 2))
    for low, high, target in (*_entries_of(cmap, f"end{kind}range", 3), *singles):
        if not (isinstance(low, bytes) and isinstance(high, bytes)):
            continue
        first = int.from_bytes(low)
        codes = range(first, min(int.from_bytes(high), first + _LONGEST_RANGE) + 1)
        if isinstance(target, int):
            target = (target & 0xFFFF).to_bytes(2)
        if isinstance(target, bytes):
            start, width = int.from_bytes(target), max(len(target), 2)
            yield from ((code, (start + code - first).to_bytes(width + 1)[1:]) for code in codes)
        else:
            strings = (item for item in objects.as_list(target) if isinstance(item, pikepdf.String))
            yield from zip(codes, map(bytes, strings), strict=False)


def _entries_of(cmap: Obj, operator: str, size: int) -> Iterator[tuple[Obj, ...]]:
    """Those of one kind of section, with strings as bytes. Its syntax is a content stream's."""
    try:
        sections = Content(cmap, None, None).parse(operator) if isinstance(cmap, Stream) else []
    except pikepdf.PdfError, TypeError:
        return
    for operands, _ in sections:
        items = (bytes(item) if isinstance(item, pikepdf.String) else item for item in operands)
        yield from zip(*[items] * size, strict=False)
