"""Reading a page's dictionaries, which PDFium's API does not show.

It will, though, save a copy of one page with all that the page refers to, as plain text.
"""

import ctypes
from typing import Any

import pypdfium2_raw as pdfium

from fastexec.pdf._storage.sources import Contents

_READ_SLACK = 1 << 20


class Inspector:
    """It opens the document once more, to ration its reading: pages may share all their images."""

    def __init__(self, contents: Contents, password: bytes) -> None:
        self._contents = contents
        self._password = password
        self._access = pdfium.FPDF_FILEACCESS(m_FileLen=contents.size)
        self._access.m_GetBlock = type(self._access.m_GetBlock)(self._read)
        self._handle: Any = None
        self._ration = 0.0

    def close(self) -> None:
        pdfium.FPDF_CloseDocument(self._handle)
        self._contents.close()
        self._handle = None

    def dictionaries(self, number: int, most_bytes: int) -> bytes:
        """The page's objects without their streams, or nothing if it is larger than that."""
        self._ration = float("inf")
        if self._handle is None:
            self._contents.read(0, 0)  # so that a failure raises here, and not inside PDFium
            self._handle = pdfium.FPDF_LoadCustomDocument(self._access, self._password)
        # Finding the page is not rationed, since its cost depends on which were found before.
        pdfium.FPDF_GetPageSizeByIndexF(self._handle, number - 1, pdfium.FS_SIZEF())
        self._ration = 2 * most_bytes + _READ_SLACK
        copy = _save_page(self._handle, number)
        if self._ration < 0 or len(copy) > most_bytes:
            self.close()  # it has been fed blanks, or holds much that is of no use
            return b""
        return b" ".join(part.partition(b">>stream\r\n")[0] for part in copy.split(b"endstream"))

    def _read(self, _: object, position: int, buffer: Any, size: int) -> bool:
        """PDFium aborts if a read fails, so past the ration it gets blanks."""
        self._ration -= size
        data = b"" if self._ration < 0 else self._contents.read(position, size)
        ctypes.memmove(buffer, data, len(data))
        return True


def _save_page(document: Any, number: int) -> bytes:
    pieces = []

    def write(_: object, data: int, size: int) -> bool:
        pieces.append(ctypes.string_at(data, size))
        return True

    writer = pdfium.FPDF_FILEWRITE(version=1)
    writer.WriteBlock = type(writer.WriteBlock)(write)
    copy = pdfium.FPDF_CreateNewDocument()
    try:
        if pdfium.FPDF_ImportPagesByIndex(copy, document, ctypes.c_int(number - 1), 1, 0):
            pdfium.FPDF_SaveAsCopy(copy, writer, 0)
    finally:
        pdfium.FPDF_CloseDocument(copy)
    return b"".join(pieces)
