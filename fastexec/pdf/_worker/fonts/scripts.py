"""What right-to-left scripts need before their letters can be drawn one by one, left to right."""

import functools
import itertools
import re
import unicodedata

_ARABIC_FORMS = (*range(0xFB50, 0xFC00), *range(0xFE70, 0xFEFD))
_TATWEEL = "\u0640"
_MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")


def is_right_to_left(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL")


def join_arabic(characters: list[str]) -> list[str]:
    """Each letter in the form that its neighbours call for. They are in reading order."""
    forms = _forms()
    joined = list(characters)
    letters = [place for place, char in enumerate(joined) if not unicodedata.combining(char[0])]
    padded = [" ", *(characters[place] for place in letters), " "]
    for place, before, char, after in zip(letters, padded, padded[1:], padded[2:], strict=False):
        back = (before, "initial") in forms and (char, "final") in forms
        onward = (char, "initial") in forms and (after, "final") in forms
        if back or onward:
            form = "medial" if back and onward else "final" if back else "initial"
            joined[place] = forms.get((char, form), char)
        elif len(char) > 1:
            joined[place] = forms.get((char, "isolated"), char)
    return joined


def to_visual_order(line: str) -> str:
    """A line as it is drawn. This is the two-level case of Unicode's algorithm."""
    if not any(map(is_right_to_left, line)):
        return line
    line = "".join(join_arabic(re.findall("\u0644[\u0622\u0623\u0625\u0627]|.", line)))
    kinds = "".join(map(_direction, line))
    is_rtl_line = re.search("[LR]", kinds)[0] == "R"  # type: ignore[index]
    # A run goes against the line's direction: letters of the other script, and what lies between.
    runs = r"L(?:[^R]*[LN])?|N(?:.?N)*" if is_rtl_line else r"R(?:[^L]*[RN])?"
    edges = [0, *(edge for run in re.finditer(runs, kinds) for edge in run.span()), len(line)]
    parts = [line[start:end] for start, end in itertools.pairwise(edges)]
    turned = [
        _reverse(part) if place % 2 != is_rtl_line else part for place, part in enumerate(parts)
    ]
    return "".join(reversed(turned) if is_rtl_line else turned)


def mirror(text: str) -> str:
    return text.translate(_MIRRORED)


def _reverse(text: str) -> str:
    return mirror("".join(reversed(re.findall(r"\d+(?:[.,:/]\d+)*|.", text))))


def _direction(character: str) -> str:
    kind = unicodedata.bidirectional(character)
    return {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N"}.get(kind, " ")


@functools.cache
def _forms() -> dict[tuple[str, str], str]:
    """By letter or ligature, and the name of the form."""
    forms = {(_TATWEEL, form): _TATWEEL for form in ("initial", "medial", "final")}
    for form in map(chr, _ARABIC_FORMS):
        if tagged := unicodedata.decomposition(form).split():
            forms["".join(chr(int(code, 16)) for code in tagged[1:]), tagged[0].strip("<>")] = form
    return forms
