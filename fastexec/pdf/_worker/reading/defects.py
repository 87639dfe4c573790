"""Naming what is wrong with a file, where its readers say only "format error" or nothing at all."""

from fastexec.pdf._storage.sources import Contents

TRUNCATED = "the file is truncated, as by an interrupted download"

_HEADER = b"%PDF-"
_HEADER_WINDOW = 1024 + len(_HEADER)  # how far into a file its readers look for the header
_ARCHIVES = (b"PK\x03\x04", b"Rar!", b"7z\xbc\xaf")
_TAR_MAGIC = slice(257, 262)


def with_ends_mended(contents: Contents) -> Contents | None:
    """The file from its header on, and with what it lacks at either end. None if it is no PDF.

    Raises OSError.
    """
    with contents.view() as data:
        start = data[:_HEADER_WINDOW]
        # qpdf drops an object that nothing follows.
        ending = b"\nxref\n" if data[-_HEADER_WINDOW:].rstrip().endswith(b"endobj") else b""
        if _HEADER in start and not ending:
            return contents
        if start.startswith(_ARCHIVES) or start[_TAR_MAGIC] == b"ustar" or data.find(b"endobj") < 0:
            return None
        header = data.find(_HEADER, 0, data.find(b"endobj"))
        return Contents(None, (data[header:] if header >= 0 else b"%PDF-1.7\n" + data[:]) + ending)


def describe_non_pdf(contents: Contents) -> str:
    with contents.view() as data:
        start = data[:_HEADER_WINDOW].lower()
    is_html = b"<html" in start or b"<!doctype html" in start
    return "it is an HTML page, not a PDF" if is_html else "it is not a PDF"


def lacks_its_end(contents: Contents) -> bool:
    with contents.view() as data:
        last_object = max(data.rfind(b" obj"), 0)
        return all(data.find(end, last_object) < 0 for end in (b"trailer", b"startxref", b"%%EOF"))
