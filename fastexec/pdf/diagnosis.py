"""Naming what is wrong with a file, where PDFium says only "format error" or nothing at all."""

import mmap
import os
import stat

from fastexec.pdf.errors import InvalidDocument
from fastexec.pdf.steps import Document

_HEADER_WINDOW = 1024 + len(b"%PDF")  # how far into a file PDFium looks for the header
_EMPTY = "the file is empty"


def identify(path: str) -> os.stat_result:
    """The file's status. Raise InvalidDocument if it is not one that could be a PDF."""
    try:
        status = os.stat(path)
    except OSError as error:
        cause = "it is a broken link" if os.path.islink(path) else _unreadable(error)
        raise InvalidDocument(path, None, cause) from None
    if not stat.S_ISREG(status.st_mode):
        raise InvalidDocument(path, None, "it is not a regular file")
    if status.st_size == 0:
        raise InvalidDocument(path, None, _EMPTY)
    return status


def find_defect(document: Document) -> str | None:
    """A defect that shows in the document's bytes, if there is one."""
    if document.data is not None:
        return _defect_in(document.data) if document.data else _EMPTY
    try:
        with (
            open(document.label, "rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
        ):
            return _defect_in(data)
    except OSError as error:
        return _unreadable(error)


def _defect_in(data: bytes | mmap.mmap) -> str | None:
    start = data[:_HEADER_WINDOW]
    if b"%PDF" not in start:
        is_html = b"<html" in start.lower() or b"<!doctype html" in start.lower()
        return "it is an HTML page, not a PDF" if is_html else "it is not a PDF"
    last_object = max(data.rfind(b" obj"), 0)
    if all(data.find(end, last_object) < 0 for end in (b"trailer", b"startxref", b"%%EOF")):
        return "the file is truncated, as by an interrupted download"
    return None


def _unreadable(error: OSError) -> str:
    return f"it cannot be read: {error.strerror}"
