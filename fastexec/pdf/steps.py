"""What is asked of workers: steps, which each have the whole timeout, and errands of them."""

import enum
import os
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple, Protocol

from fastexec import CancellationTokenEx, Priority
from fastexec.pdf.checks import absolute_path
from fastexec.pdf.options import Options

Input = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


class Document(NamedTuple):
    """A PDF: the file at the path `label` or, if it has a digest, one in memory."""

    label: str
    digest: bytes | None = None
    data: bytes | None = None
    """Left out for a worker that may already have it."""

    @classmethod
    def of(cls, given: Input) -> "Document":
        if isinstance(given, str | os.PathLike):
            return cls(absolute_path(given))
        import hashlib  # slow to import

        data = given.read() if hasattr(given, "read") else given
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"expected a path, bytes or a binary file, not {type(given).__name__}")
        name = getattr(given, "name", None)
        data = bytes(data)
        return cls(
            name if isinstance(name, str) else "<bytes>", hashlib.sha256(data).digest(), data
        )

    def __repr__(self) -> str:
        return f"Document({self.label!r})"


class DataNeeded(Exception):
    """The worker does not have the document that a digest stands for."""


class Action(enum.Enum):
    COUNT = enum.auto()  # gives an int
    MEASURE = enum.auto()  # a DocumentInfo
    DRAW = enum.auto()  # a Page
    WRITE = enum.auto()  # a Record


class Step(NamedTuple):
    action: Action
    document: Document
    options: Options
    page: int | None = None
    folder: str = ""
    name: str = ""
    """Where a written page goes: into this subfolder of `folder`."""


class Errand(NamedTuple):
    """Steps for one worker, in order. It may leave any but the first undone."""

    steps: Sequence[Step]
    priority: Priority
    patience: float = 0.0
    """No further step starts after this many seconds."""


class Pace(NamedTuple):
    """How to keep a workshop busy."""

    errands: int
    """How many to have under way."""
    seconds: float
    """How long one should take."""
    least_seconds: float
    """And how short it may get, as the last pages are shared out."""
    openings: int
    """How many documents one may open just to count their pages."""


class Workshop(Protocol):
    """Where steps run: on this machine's worker processes, or on a cluster."""

    def pace(self) -> Pace: ...

    def run(
        self, token: CancellationTokenEx, errand: Errand, deliver: Callable[[Any], object]
    ) -> None:
        """Deliver each step's result or RenderError. If `deliver` returns True, it may stop."""

    def close(self) -> None: ...
