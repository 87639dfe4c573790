# ruff: noqa: RUF001
"""What the codes of symbol fonts, and the glyph numbers of common text fonts, stand for."""

import functools
import re
import string

from fastexec.pdf._worker.fonts.fallbacks import arimo


def _from(first: int, characters: str) -> dict[int, str]:
    """A space marks a code that has no character."""
    return {code: char for code, char in enumerate(characters, first) if char != " "}


_SYMBOL = {
    **_from(0x21, "!∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"),
    **_from(0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    **_from(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"),
    **_from(0xE0, "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭"),
}
_WINGDINGS = {
    **_from(0x21, "✏✂✁👓🕭🕮🕯☎✆✉🖃📪📫📬📭🗀🗁🗎🗏🗐🗄⌛⌨🖰🖲🖳🖴🖫🖬✇✍🖎✌👌👍👎☜☞☝☟🖐☺😐☹💣☠🏳🏱✈☼🌢❄🕆✞🕈✠✡☪☯ॐ☸"),
    **_from(0x5E, "♈♉♊♋♌♍♎♏♐♑♒♓🙰🙵●❍■□🞐❑❒⬧⧫◆❖⬥⌧⮹⌘❀✿❝❞"),
    **_from(0x80, "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿🙢🙠🙡🙣🙞🙜🙝🙟·•▪○🞆🞈◉◎🔿▪◻🟂✦★✶✴✹✵⯐⌖⟡⌑⯑✪✰"),
    **_from(0xB7, "🕐🕑🕒🕓🕔🕕🕖🕗🕘🕙🕚🕛⮰⮱⮲⮳⮴⮵⮶⮷🙪🙫🙕🙔🙗🙖🙐🙑🙒🙓⌫⌦⮘➢⮙⮛⮈➲⮉⮋"),
    **_from(0xDF, "←→↑↓↖↗↙↘🡸➔🡹🡻🡼🡽🡿🡾⇦⇨⇧⇩⬄⇳⬁⬀⬃⬂▭▫✗✓☒☑"),
}
# Of the rarer ones, only the check marks and bullets.
_WINGDINGS_2 = _from(0x4F, "✗✓☒☑☒☒⊗⊗") | _from(0x95, "·•●●○○○◉◉◉▪▪■■□□□□")
_WINGDINGS_3 = _from(0x70, "▲▼△▽◀▶◁▷") | _from(0x7C, "◂▸")
_WEBDINGS = _from(0x33, "◂▸▴▾") | {0x3C: "■", 0x3D: "●", 0x61: "✔", 0x63: "□", 0x67: "■", 0x72: "✕"}
_SYMBOL_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdings2": _WINGDINGS_2,
    "wingdings3": _WINGDINGS_3,
    "webdings": _WEBDINGS,
}

_SPACE_GLYPH = 3
_LAST_COMMON_GLYPH = 190  # Arimo's order is that of Microsoft's core fonts as far as this
_CYRILLIC_GLYPHS = _from(570, "".join(map(chr, range(0x410, 0x450))))
_CALIBRI_LETTERS = (
    *(4, 17, 18, 24, 28, 38, 39, 44, 47, 58, 60, 62, 68, 69, 75, 87, 89, 90, 94, 100, 104),
    *(115, 116, 121, 122, 127, 258, 271, 272, 282, 286, 296, 336, 346, 349, 361, 364, 367),
    *(373, 374, 381, 393, 395, 396, 400, 410, 437, 448, 449, 454, 455, 460),
)
_CALIBRI_GLYPHS = {
    **dict(zip(_CALIBRI_LETTERS, string.ascii_uppercase + string.ascii_lowercase, strict=True)),
    **_from(853, ",;:."),
    **_from(894, "()"),
    **_from(1004, string.digits),
    876: "/",
    882: "-",
}
_HAS_CYRILLIC_GLYPHS = re.compile("arial(?!narrow|black|unicode)|timesnewroman|couriernew")
_HAS_COMMON_GLYPHS = re.compile(
    "arial|helvetica|times|courier|verdana|tahoma|georgia|trebuchet|comicsans|segoeui|impact"
    "|liberation|dejavu|calibri|centurygothic|garamond|bookantiqua|lucida|microsoftsansserif"
)


def is_built_in(font_name: str) -> bool:
    """Whether PDFium has this symbol font, for codes of one byte."""
    return _plain(font_name) in ("symbol", "symbolmt")


def symbol_codes(font_name: str) -> dict[int, str] | None:
    """Each code's character, if that is a symbol font."""
    family = re.sub("(mt|regular|bold|italic)+$", "", _plain(font_name))
    table = _SYMBOL_FONTS.get(family)
    return table and {0x20: " ", **table}


def glyph_order(font_name: str) -> tuple[dict[int, str], bool]:
    """Each glyph's character, and whether that is known or only the likeliest."""
    name = _plain(font_name)
    if (codes := symbol_codes(font_name)) is not None:
        # Their glyphs are in the order of their codes, which skip the unprintable ones.
        gap = 35 if name.startswith("symbol") else 1
        return {code - 29 - gap * (code > 127): char for code, char in codes.items()}, True
    if name.startswith("calibri"):
        return {_SPACE_GLYPH: " ", **_CALIBRI_GLYPHS}, True
    cyrillic = _CYRILLIC_GLYPHS if _HAS_CYRILLIC_GLYPHS.match(name) else {}
    return _common_glyphs() | cyrillic, bool(_HAS_COMMON_GLYPHS.match(name))


@functools.cache
def _common_glyphs() -> dict[int, str]:
    return {n: char for n, char in arimo().characters.items() if n <= _LAST_COMMON_GLYPH}


def _plain(font_name: str) -> str:
    return re.sub(r"^[a-z]{6}\+|[\s,_-]", "", font_name.lower())
