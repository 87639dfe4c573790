# ruff: noqa: RUF001
"""What the codes of symbol fonts stand for."""

import re


def numbered(first: int, characters: str) -> dict[int, str]:
    """A space marks a code that has no character."""
    return {code: char for code, char in enumerate(characters, first) if char != " "}


_SYMBOL = {
    **numbered(0x21, "!∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"),
    **numbered(0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    **numbered(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"),
    **numbered(0xE0, "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭"),
}
_WINGDINGS = {
    **numbered(0x21, "✏✂✁👓🕭🕮🕯☎✆✉🖃📪📫📬📭🗀🗁🗎🗏🗐🗄⌛⌨🖰🖲🖳🖴🖫🖬✇✍🖎✌👌👍👎☜☞☝☟🖐☺😐☹💣☠🏳🏱✈☼🌢❄🕆✞🕈✠✡☪☯ॐ☸"),
    **numbered(0x5E, "♈♉♊♋♌♍♎♏♐♑♒♓🙰🙵●❍■□🞐❑❒⬧⧫◆❖⬥⌧⮹⌘❀✿❝❞"),
    **numbered(0x80, "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿🙢🙠🙡🙣🙞🙜🙝🙟·•▪○🞆🞈◉◎🔿▪◻🟂✦★✶✴✹✵⯐⌖⟡⌑⯑✪✰"),
    **numbered(0xB7, "🕐🕑🕒🕓🕔🕕🕖🕗🕘🕙🕚🕛⮰⮱⮲⮳⮴⮵⮶⮷🙪🙫🙕🙔🙗🙖🙐🙑🙒🙓⌫⌦⮘➢⮙⮛⮈➲⮉⮋"),
    **numbered(0xDF, "←→↑↓↖↗↙↘🡸➔🡹🡻🡼🡽🡿🡾⇦⇨⇧⇩⬄⇳⬁⬀⬃⬂▭▫✗✓☒☑"),
}
# Of the rarer ones, only the check marks and bullets.
_WINGDINGS_2 = numbered(0x4F, "✗✓☒☑☒☒⊗⊗") | numbered(0x95, "·•●●○○○◉◉◉▪▪■■□□□□")
_WINGDINGS_3 = numbered(0x70, "▲▼△▽◀▶◁▷") | numbered(0x7C, "◂▸")
_WEBDINGS = numbered(0x33, "◂▸▴▾") | {
    0x3C: "■",
    0x3D: "●",
    0x61: "✔",
    0x63: "□",
    0x67: "■",
    0x72: "✕",
}
DINGBATS = {
    **{code: chr(0x26E0 + code) for code in range(0x21, 0x7F)},
    **{code: chr(0x26E8 + code) for code in range(0x80, 0x8E)},
    **{code: chr(0x26C0 + code) for code in range(0xA1, 0xFF) if code != 0xF0},
    # Unicode had these already, and left gaps for them in its copy of the font.
    **dict(zip(b"%*+Hlnstuw", "☎☛☞★●■▲▼◆◗", strict=True)),
    **numbered(0xA8, "♣♦♥♠①②③④⑤⑥⑦⑧⑨⑩"),
    **numbered(0xD5, "→↔↕"),
}
_SYMBOL_FONTS = {
    **dict.fromkeys(("zapfdingbats", "itczapfdingbats", "dingbats", "monotypesorts"), DINGBATS),
    "symbol": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdings2": _WINGDINGS_2,
    "wingdings3": _WINGDINGS_3,
    "webdings": _WEBDINGS,
}


def symbol_codes(font_name: str) -> dict[int, str] | None:
    """Each code's character, if that is a symbol font."""
    table = _SYMBOL_FONTS.get(family_of(font_name))
    return table and {0x20: " ", **table}


def family_of(font_name: str) -> str:
    """In lower case, and without a subset's tag, punctuation, style or foundry."""
    plain = re.sub(r"^[a-z]{6}\+|[\s,_-]", "", font_name.lower())
    return re.sub("(mt|itc|std|bt|regular|bold|italic|identityh)+$", "", plain)
