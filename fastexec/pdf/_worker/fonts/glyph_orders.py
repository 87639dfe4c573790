# ruff: noqa: RUF001
"""What the glyph numbers of common fonts stand for, when a document gives nothing but numbers."""

import re

from fastexec.pdf._worker.fonts.symbols import family_of, numbered, symbol_codes


def _span(first: int, start: int, last: int) -> dict[int, str]:
    """Glyphs that are in Unicode's order, from the code point `start` to `last`."""
    return dict(enumerate(map(chr, range(start, last + 1)), first))


_ASCII = _span(3, 0x20, 0x7E)
_WESTERN = {
    **_ASCII,
    **numbered(98, "ÄÅÇÉÑÖÜáàâäãåçéèêëíìîïñóòôöõúùûü†°¢£§•¶ß®©™´¨≠ÆØ∞±≤≥¥µ∂∑∏π∫ªºΩæø¿¡¬√ƒ≈∆«"),
    **numbered(170, "»…ÀÃÕŒœ–—“”‘’÷◊ÿŸ⁄€‹›ﬁﬂ‡·‚„‰ÂÊÁËÈÍÎÏÌÓÔÒÚÛÙıˆ˜ˉ˘˙˚¸˝˛ˇ"),
}
_ARIAL = {
    **_WESTERN,
    **numbered(224, "ŁłŠšŽž¦ÐðÝýÞþ−×¹²³½¼¾₣ĞğİŞşĆćČčđ¯·ĂăĄąĎďĐĘęĚěĹĺĽľĿŀŃńŇňŐőŔŕŘřŚśŢţŤťŮůŰűŹ"),
    **numbered(296, "źŻżΓΘΦαδεστφ‗‼ⁿ₧←↑→↓↔↕↨∟∩≡⌂⌐⌠⌡"),
    **numbered(374, "■▬▲►▼◄○◘◙☺☻☼♀♂♠♣♥♦♪♫Ĳĳŉ′″℅ℓ□▪▫●◦ĀāĈĉĊċĒēĔĕĖėĜĝĠġĢģĤĥĦħĨĩĪīĬĭĮįĴĵĶķĸĻļŅņŊ"),
    **numbered(446, "ŋŌōŎŏŖŗŜŝŦŧŨũŪūŬŭŲųŴŵŶŷſǺǻǼǽǾǿ·ẀẁẂẃẄẅỲỳ‛‾₤℮⅛⅜⅝⅞  ΄΅ΆΈΉΊΌΎΏΐΑΒΔΕΖΗΙΚΛΜΝΞΟ"),
    **numbered(518, "ΠΡΣΤΥΧΨΩΪΫάέήίΰβγζηθικλμνξορςυχψωϊϋόύώЁЂЃЄЅІЇЈЉЊЋЌЎЏ"),
    **_span(570, 0x410, 0x44F),
    **numbered(634, "ёђѓєѕіїјљњћќўџҐґ―№π"),
    **_span(672, 0x5D0, 0x5EA),
    **numbered(748, "\u060c\u061b\u061f\u0621\u0640"),
    **_span(753, 0x64B, 0x652),
    **_span(761, 0x660, 0x66B),
    **_span(896, 0xFE80, 0xFEFC),
}
_CALIBRI = {
    3: " ",
    **numbered(4, "AÀÁÂÃÄĀĂÅǺĄÆǼBCĆĈČĊÇDĎĐÐEÈÉÊĚËĒĔĖĘFGĜĞĠĢHĤĦIÌÍÎĨÏĪĬİĮĲJĴKĶLĹĽĻŁĿMNŃŇÑŅŊO"),
    **numbered(76, "ÒÓÔÕÖŌŎŐØǾŒPÞQRŔŘŖSŚŜŠŞȘTŤȚŦUÙÚÛŨÜŪŬŮŰŲVWẀẂŴẄXYỲÝŶŸZŹŽŻ"),
    **numbered(258, "aàáâãäāăåǻąæǽbcćĉčċç    dďđðeèéêěëēĕėęf  ﬀ  ﬁ"),
    **numbered(312, "ﬃ"),
    **numbered(327, "ﬂ   ﬄ    gĝğġģ     hĥħiìíîĩïīĭįıĳ jȷĵkķĸlĺľļłŀmnńňñņŉŋoòóôõöōŏőøǿœpþqrŕř"),
    **numbered(399, "ŗsśŝšşș  ßſtťțŧ"),
    **numbered(437, "uùúûũüūŭůűųvwẁẃŵẅxyỳýŷÿzźžżªº"),
    **numbered(560, "ΑΆΒΓΔΕΈΖΗΉΘΙΊΪΚΛΜΝΞΟΌΠΡΣΤΥΎΫΦΧΨΩΏ"),
    **numbered(626, "αάβ γδεέζηήθ ιίϊΐκλμνξ οόπρσςτυύϋΰφ χψωώ"),
    **numbered(676, "АБВГЃҐДЕЀЁЖЗИЙЍІЇЈКЌЛЉМНЊОѲПРСЅТУЎѴФХЦЏЧШЩЪЫЬЭЄЮЯЂЋѢ"),
    **numbered(780, "аб вгѓґ д еѐёжзийѝіїјкќлљмнњоѳп рсѕт уўѵфхцџчшщъыьэєюяђћѣ     !¡ ?¿ ‽"),
    **numbered(853, ",;:.…‘’  “”  ‚„‹›  «»  / |¦\\ - – — ― _•· ()[]{}"),
    **numbered(910, "*†‡§¶ ^~'\"&  @  ©℗®™℠°¤ € $ ¢ £  ¥     ℅№#"),
    **numbered(1004, "0123456789"),
    **numbered(1081, "%‰  +−×÷=≠≈<>"),
    332: "ft",
    415: "ti",
    425: "tt",
}
_TEXT_FONTS = {
    "arial(?!narrow|black|unicode|rounded)|timesnewroman|couriernew": _ARIAL,
    "calibri": _CALIBRI,
    "liberation|dejavu": _ASCII | _span(98, 0xA0, 0x17F),
    "arial|helvetica|times|courier|verdana|tahoma|georgia|trebuchet|comicsans|segoeui|impact"
    "|centurygothic|garamond|bookantiqua|lucida|microsoftsansserif": _WESTERN,
}
# The code of each glyph. Of Wingdings, only the first ones and the usual bullets are known.
_SYMBOL_FONTS = {
    "symbol": {n: n + 29 for n in range(3, 98)} | {n: n + 63 for n in range(98, 177)},
    "wingdings": {n: n + 29 for n in range(3, 50)}
    | {n: n + 26 for n in range(187, 223)}
    | {56: 0xFB, 57: 0xFC, 58: 0xFD, 59: 0xFE, 121: 0x9F, 122: 0x6C, 123: 0xA1, 131: 0xA7}
    | {132: 0x6E, 133: 0x6F, 134: 0xA8, 137: 0x71, 139: 0x75, 153: 0x76},
}


def glyph_order(font_name: str) -> tuple[dict[int, str], bool]:
    """Each glyph's character, and whether that is known or only the likeliest."""
    family = family_of(font_name)
    if (characters := symbol_codes(font_name)) is not None:
        codes = _SYMBOL_FONTS.get(family, {3: 0x20})
        return {glyph: characters[code] for glyph, code in codes.items()}, True
    known = next((order for names, order in _TEXT_FONTS.items() if re.match(names, family)), None)
    return known or _WESTERN, known is not None
