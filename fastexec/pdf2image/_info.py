"""A document's facts, under the keys that the program pdfinfo prints."""

import os
from typing import Any

from fastexec import pdf
from fastexec.pdf.options import Path
from fastexec.pdf2image._printed import local_date, page_size
from fastexec.pdf2image._reading import Reading, no_page_count

_TEXTS = ("Title", "Subject", "Keywords", "Author", "Creator", "Producer")
_DATES = ("CreationDate", "ModDate")


def pdfinfo_from_path(
    pdf_path: Path,
    userpw: str | None = None,
    ownerpw: str | None = None,
    poppler_path: Path | None = None,
    rawdates: bool = False,
    timeout: float | None = None,
    first_page: int | None = None,
    last_page: int | None = None,
) -> dict[str, Any]:
    """A PDF's metadata, length, page size and version. "Pages" is an int, and the rest are text.

    Args:
        pdf_path: The file.
        userpw: A password to try.
        ownerpw: Another.
        poppler_path: It has no effect.
        rawdates: Give dates as the file has them, and not in local time.
        timeout: Seconds for the whole call. The default is no limit.
        first_page: Where the range of `last_page` begins.
        last_page: Give each page's size and rotation up to this one, as in "Page    2 size".

    Raises:
        PDFPageCountError: The document cannot be opened, or the range has no pages.
        PDFPopplerTimeoutError: `timeout` has passed.
    """
    path = os.fsdecode(pdf_path)
    facts = _facts(Reading(path, userpw, ownerpw, timeout), rawdates, first_page, last_page)
    return facts | {"File size": f"{os.path.getsize(path)} bytes"}


def pdfinfo_from_bytes(
    pdf_bytes: bytes,
    userpw: str | None = None,
    ownerpw: str | None = None,
    poppler_path: Path | None = None,
    rawdates: bool = False,
    timeout: float | None = None,
    first_page: int | None = None,
    last_page: int | None = None,
) -> dict[str, Any]:
    """Like pdfinfo_from_path(), with its arguments and errors, for the PDF in `pdf_bytes`."""
    reading = Reading(pdf.Document(pdf_bytes), userpw, ownerpw, timeout)
    facts = _facts(reading, rawdates, first_page, last_page)
    return facts | {"File size": f"{len(pdf_bytes)} bytes"}


def _facts(
    reading: Reading, rawdates: bool, first_page: int | None, last_page: int | None
) -> dict[str, str | int]:
    info = reading.info()
    first, last = max(first_page or 1, 1), info.page_count
    if last_page and last_page > 0:
        last = min(last_page, last)
    if last < first:
        raise no_page_count(f"it has no pages from {first} to {last}")

    facts: dict[str, str | int] = {}
    for key in filter(info.metadata.__contains__, _TEXTS + _DATES):
        text = info.metadata[key].strip()
        facts[key] = local_date(text) if key in _DATES and not rawdates else text
    is_custom = info.metadata.keys() - {*_TEXTS, *_DATES, "Trapped"}
    facts["Custom Metadata"] = "yes" if is_custom else "no"
    facts["Pages"] = info.page_count
    facts["Encrypted"] = "yes" if info.encrypted else "no"
    for number in range(first, (last if last_page else 1) + 1):
        label = f"Page {number:4}" if last_page else "Page"
        shown, rotation = info.page_sizes[number - 1], info.page_rotations[number - 1]
        if not any(shown):  # the page is missing
            continue
        facts[f"{label} size"] = page_size(*(shown[::-1] if rotation % 180 else shown))
        facts[f"{label} rot"] = str(rotation)
    if info.pdf_version is not None:
        facts["PDF version"] = info.pdf_version
    return facts
