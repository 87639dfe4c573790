"""Reading a page's dictionaries, which PDFium's API does not show.

It will, though, save a copy of one page with all that the page refers to, as plain text.
"""

import ctypes
import os
from typing import Any

import pypdfium2_raw as pdfium

from fastexec.pdf.steps import Document

_READ_SLACK = 1 << 20


class Inspector:
    """It opens the document once more, to ration its reading: pages may share all their images."""

    def __init__(self, source: Document, size: int, password: bytes) -> None:
        self._source = source
        self._password = password
        self._access = pdfium.FPDF_FILEACCESS(m_FileLen=size)
        self._access.m_GetBlock = type(self._access.m_GetBlock)(self._read)
        self._descriptor: int | None = None
        self._handle: Any = None
        self._ration = 0.0

    def close(self) -> None:
        pdfium.FPDF_CloseDocument(self._handle)
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._handle = self._descriptor = None

    def dictionaries(self, number: int, most_bytes: int) -> bytes:
        """The page's objects without their streams, or nothing if it is larger than that."""
        self._ration = float("inf")
        if self._handle is None:
            if self._source.data is None and self._descriptor is None:
                self._descriptor = os.open(self._source.label, os.O_RDONLY)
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
        if self._ration < 0:
            data = b""
        elif self._descriptor is not None:
            data = os.pread(self._descriptor, size, position)
        else:
            data = (self._source.data or b"")[position : position + size]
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
