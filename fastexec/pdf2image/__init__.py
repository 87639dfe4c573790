"""pdf2image 1.17's functions, on fastexec.pdf's shared renderer. Poppler is not needed."""

from fastexec.pdf2image import exceptions
from fastexec.pdf2image._convert import convert_from_bytes, convert_from_path
from fastexec.pdf2image._info import pdfinfo_from_bytes, pdfinfo_from_path

__all__ = [
    "convert_from_bytes",
    "convert_from_path",
    "exceptions",
    "pdfinfo_from_bytes",
    "pdfinfo_from_path",
]
