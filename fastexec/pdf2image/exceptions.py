"""The errors that code written for pdf2image catches."""

__all__ = [
    "PDFInfoNotInstalledError",
    "PDFPageCountError",
    "PDFPopplerTimeoutError",
    "PDFSyntaxError",
    "PopplerNotInstalledError",
]


class PopplerNotInstalledError(Exception):
    """Never raised, as no other program is needed. It lets `except` clauses stay as they are."""


class PDFInfoNotInstalledError(PopplerNotInstalledError):
    """Never raised, like its base class."""


class PDFPageCountError(Exception):
    """The document cannot be opened: it is missing, is no PDF, or needs another password."""


class PDFSyntaxError(Exception):
    """A page is too damaged to draw or, with `strict`, has a warning."""


class PDFPopplerTimeoutError(Exception):
    """The call took longer than its `timeout`."""
