"""Rendering PDFs to images on process workers. It uses only the public executor API."""

from fastexec.pdf._functions import render_files, render_pages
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
)
from fastexec.pdf.options import FilesOptions, PageOptions, PagesOptions
from fastexec.pdf.renderer import Renderer
from fastexec.pdf.results import DocumentInfo, OutputFile, Page, Record, Report

__all__ = [
    "ClusterError",
    "DocumentInfo",
    "FilesOptions",
    "FolderError",
    "InvalidDocument",
    "OutputError",
    "OutputFile",
    "Page",
    "PageOptions",
    "PageTimeout",
    "PageTooLarge",
    "PagesOptions",
    "PasswordError",
    "Record",
    "RenderCrash",
    "RenderError",
    "Renderer",
    "Report",
    "render_files",
    "render_pages",
]
