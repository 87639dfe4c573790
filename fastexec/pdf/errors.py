"""Why a file or page could not be rendered."""

from typing import Any


class RenderError(Exception):
    """A failure of one source or, if `page` is not None, of one of its pages.

    `source` is its path or name, or else the key that it was given in a stream.
    """

    def __init__(self, source: Any, page: int | None, cause: str) -> None:
        super().__init__(source, page, cause)
        self.source = source
        self.page = page
        self.cause = cause

    def __str__(self) -> str:
        where = self.source if self.page is None else f"{self.source}, page {self.page}"
        return f"{where}: {self.cause}"


class InvalidDocument(RenderError):
    """The source cannot be read, is not a PDF, or is damaged."""


class PasswordError(RenderError):
    """The source is encrypted, and no password given opens it."""


class PageTooLarge(RenderError):
    """The image would pass the size limit."""


class PageTimeout(RenderError):
    """Opening the source or drawing the page took longer than the timeout."""


class RenderCrash(RenderError):
    """The worker process died."""


class OutputError(RenderError):
    """Nothing more can be written, as when the disk is full. It stops the run."""


class FolderError(OutputError):
    """The output folder cannot be used: it is read-only, in use, or has a foreign manifest."""


class StorageError(OutputError):
    """An input's storage refuses the credentials, lacks the bucket or does not answer."""


class ClusterError(RuntimeError):
    """The Dask cluster cannot do the job. No source is to blame."""
