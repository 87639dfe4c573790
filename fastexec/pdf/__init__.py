"""Rendering PDFs to images on process workers. It uses only the public executor API."""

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
from fastexec.pdf.page import DocumentInfo, Page
from fastexec.pdf.records import Record, Report
from fastexec.pdf.renderer import Renderer
from fastexec.pdf.shortcuts import render_files, render_pages

__all__ = [
    "ClusterError",
    "DocumentInfo",
    "FolderError",
    "InvalidDocument",
    "OutputError",
    "Page",
    "PageTimeout",
    "PageTooLarge",
    "PasswordError",
    "Record",
    "RenderCrash",
    "RenderError",
    "Renderer",
    "Report",
    "render_files",
    "render_pages",
]
