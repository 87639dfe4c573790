"""Rendering PDFs to images on process workers. It uses only the public executor API."""

from fastexec.pdf._functions import info, render_files, render_pages, stream
from fastexec.pdf.document import Document
from fastexec.pdf.errors import (
    ClusterError,
    FolderError,
    InvalidDocument,
    OutputError,
    PageTimeout,
    PageTooLarge,
    PasswordError,
    RenderCrash,
    RenderError,
    StorageError,
)
from fastexec.pdf.options import FilesOptions, PageOptions, PagesOptions, VariantOptions
from fastexec.pdf.renderer import Renderer
from fastexec.pdf.results import DocumentInfo, OutputFile, Page, Record, Report, Word
from fastexec.pdf.streams import PageStream
lazy from fastexec.pdf.standing import Status, status

__all__ = [
    "ClusterError",
    "Document",
    "DocumentInfo",
    "FilesOptions",
    "FolderError",
    "InvalidDocument",
    "OutputError",
    "OutputFile",
    "Page",
    "PageOptions",
    "PageStream",
    "PageTimeout",
    "PageTooLarge",
    "PagesOptions",
    "PasswordError",
    "Record",
    "RenderCrash",
    "RenderError",
    "Renderer",
    "Report",
    "Status",
    "StorageError",
    "VariantOptions",
    "Word",
    "info",
    "render_files",
    "render_pages",
    "status",
    "stream",
]
