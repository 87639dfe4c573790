"""Rendering without keeping a Renderer."""

import contextlib
from collections.abc import Callable, Generator, Iterable
from typing import Any, Unpack

from fastexec import CancellationToken, Priority
from fastexec.pdf._storage.sources import Input
from fastexec.pdf.options import Path, RendererOptions, RenderFilesOptions, RenderPagesOptions
from fastexec.pdf.renderer import Renderer
from fastexec.pdf.results import Page, Record, Report

_SHARED_IDLE_TIMEOUT = 10.0

_shared: dict[str, Renderer] = {}


def render_pages(
    source: Input,
    *,
    priority: Priority = Priority.NORMAL,
    token: CancellationToken | None = None,
    **options: Unpack[RenderPagesOptions],
) -> Generator[Page]:
    """The pages of a path, bytes or binary file, in order, drawn a few ahead of the reader.

    Calls share one renderer, whose workers end after 10 idle seconds. A call with any of
    RendererOptions gets its own. `priority` is its pages' lane, and `token` cancels them, as
    closing the iterator does.

    Raises:
        TypeError, ValueError: At the call, for a bad option.
        RenderError: From the iteration, at the first page that fails.
        OperationCancelled: Likewise, once `token` is cancelled.
    """
    with contextlib.ExitStack() as stack:
        renderer, rest = _renderer_for({**options}, stack)
        pages = renderer.render_pages(source, priority=priority, token=token, **rest)
        return _and_then_close(pages, stack.pop_all())


def render_files(
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    priority: Priority = Priority.NORMAL,
    token: CancellationToken | None = None,
    progress: Callable[[Record], object] | None = None,
    estimate: Callable[[int], object] | None = None,
    **options: Unpack[RenderFilesOptions],
) -> Report:
    """Render PDFs, and folders of them, into the folder `output`, and resume an earlier run there.

    A source or page that fails is recorded in the report, and the rest go on. `progress` gets
    each record, and `estimate` how many to expect. The rest is as for render_pages().

    Raises:
        TypeError, ValueError: For a bad option.
        OperationCancelled: `token` was cancelled.
        OutputError: Nothing more can be written, or the folder cannot be used (FolderError).
        ClusterError: The cluster cannot do the job.
    """
    with contextlib.ExitStack() as stack:
        renderer, rest = _renderer_for({**options}, stack)
        rest |= {"priority": priority, "token": token, "progress": progress, "estimate": estimate}
        return renderer.render_files(inputs, output, **rest)


def _renderer_for(
    options: dict[str, Any], stack: contextlib.ExitStack
) -> tuple[Renderer, dict[str, Any]]:
    """A renderer, and the options that are not its own."""
    own = {name: options.pop(name, None) for name in RendererOptions.__annotations__}
    if any(value is not None for value in own.values()):
        return stack.enter_context(Renderer(**own)), options
    if "" not in _shared:  # racing threads agree, and the loser's renderer has started nothing
        _shared.setdefault("", Renderer(idle_timeout=_SHARED_IDLE_TIMEOUT))
    return _shared[""], options


def _and_then_close(pages: Generator[Page], stack: contextlib.ExitStack) -> Generator[Page]:
    with stack:
        yield from pages
