"""Dates and page sizes, as the program pdfinfo prints them."""

import re
from datetime import UTC, datetime, timedelta

_DATE = re.compile(r"(?:D:)?(\d{4})" + r"(\d\d)?" * 5 + r"(?:([+-])(\d\d)'?(\d\d)?)?")
_A0_HEIGHT = 2**0.25 * 72 / 0.0254  # in points, for an area of one square metre


def local_date(raw: str) -> str:
    """What is not a date stays as it is."""
    if (match := _DATE.match(raw)) is None:
        return raw
    year, month, day, hour, minute, second, sign, hours, minutes = match.groups("")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    try:
        moment = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
        moment += timedelta(hours=int(hour or 0), minutes=int(minute or 0))
        moment += timedelta(seconds=int(second or 0)) + (offset if sign == "-" else -offset)
        return moment.astimezone().strftime("%c %Z")
    except ValueError, OverflowError:
        return raw


def page_size(width: float, height: float) -> str:
    text = f"{width:g} x {height:g} pts"
    short, long = sorted((width, height))
    if abs(short - 612) < 1 and abs(long - 792) < 1:
        return f"{text} (letter)"
    for number in range(7):
        side = _A0_HEIGHT / 2 ** (number / 2)
        if max(abs(long - side), abs(short - side / 2**0.5)) < 0.003 * side:
            return f"{text} (A{number})"
    return text
