"""Naming what is wrong with a file, where PDFium says only "format error" or nothing at all."""

import mmap

from fastexec.pdf._storage.sources import EMPTY, Contents, unreadable

_HEADER_WINDOW = 1024 + len(b"%PDF")  # how far into a file PDFium looks for the header


def find_defect(contents: Contents) -> str | None:
    """A defect that shows in the document's bytes, if there is one."""
    if contents.size == 0:
        return EMPTY
    try:
        with contents.view() as data:
            return _defect_in(data)
    except OSError as error:
        return unreadable(error)


def _defect_in(data: bytes | mmap.mmap) -> str | None:
    start = data[:_HEADER_WINDOW]
    if b"%PDF" not in start:
        is_html = b"<html" in start.lower() or b"<!doctype html" in start.lower()
        return "it is an HTML page, not a PDF" if is_html else "it is not a PDF"
    last_object = max(data.rfind(b" obj"), 0)
    if all(data.find(end, last_object) < 0 for end in (b"trailer", b"startxref", b"%%EOF")):
        return "the file is truncated, as by an interrupted download"
    return None
