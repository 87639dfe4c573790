"""A page's words, in lines, each in reading order."""

import itertools
import operator
import re
from collections.abc import Iterable

from fastexec.pdf._worker.drawing.pdfium import LoadedPage, View
from fastexec.pdf._worker.drawing.text import RIGHT_TO_LEFT, with_brackets_righted
from fastexec.pdf._worker.fonts.scripts import is_right_to_left
from fastexec.pdf.results import WordFields

_Placed = tuple[str, int, int, int, int, int, float]  # a Word's fields, and its x on the page

_text_of, _line_of, _x_of = map(operator.itemgetter, (0, 5, 6))


def read_words(pages: Iterable[LoadedPage], view: View) -> list[WordFields]:
    """Those of a page, and of the pages that stand for its annotations."""
    lines = [
        list(line) for page in pages for _, line in itertools.groupby(page.words(view), _line_of)
    ]
    if re.search(RIGHT_TO_LEFT, "".join(word[0] for line in lines for word in line)):
        lines = list(map(_in_reading_order, lines))
        text = "\n".join(" ".join(map(_text_of, line)) for line in lines)
        righted = iter(re.split("[ \n]", with_brackets_righted(text)))
        lines = [[(next(righted), *word[1:]) for word in line] for line in lines]
    return [(*word[:5], number) for number, line in enumerate(lines) for word in line]


def _in_reading_order(line: list[_Placed]) -> list[_Placed]:
    """A line goes the way of most of its letters, and a run of the other script against it."""
    letters = [char for word in line for char in word[0] if char.isalpha()]
    backward = sum(map(is_right_to_left, letters))
    if not backward:
        return line
    is_backward_line = 2 * backward >= len(letters)

    def runs_against(word: _Placed) -> bool:
        first_letter = next(filter(str.isalpha, word[0]), None)
        return first_letter is not None and is_right_to_left(first_letter) != is_backward_line

    runs = itertools.groupby(sorted(line, key=_x_of, reverse=is_backward_line), runs_against)
    return [word for is_against, run in runs for word in list(run)[:: -1 if is_against else 1]]
