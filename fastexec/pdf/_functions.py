"""Rendering without keeping a Renderer."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from fastexec import CancellationToken, Priority
from fastexec.pdf._storage.sources import Input
from fastexec.pdf.document import Document
from fastexec.pdf.errors import RenderError
from fastexec.pdf.options import (
    InfoOptions,
    Path,
    RendererOptions,
    RenderFilesOptions,
    RenderPagesOptions,
)
from fastexec.pdf.renderer import Renderer
from fastexec.pdf.results import DocumentInfo, Page, Record, Report
from fastexec.pdf.streams import PageStream

_SHARED_IDLE_TIMEOUT = 10.0

_shared: dict[str, Renderer] = {}


def render_pages(
    source: Input,
    *,
    priority: Priority = Priority.NORMAL,
    token: CancellationToken | None = None,
    **options: Unpack[RenderPagesOptions],
) -> PageStream[Page]:
    """The pages of a path, bytes, binary file or Document, in order, drawn a few ahead.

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
        return _closing(pages, stack.pop_all())


def stream(
    sources: Iterable[Input | tuple[object, Input]],
    *,
    ordered: bool = True,
    priority: Priority = Priority.NORMAL,
    token: CancellationToken | None = None,
    **options: Unpack[RenderPagesOptions],
) -> PageStream[Page | RenderError]:
    """The pages of many documents. A failure is yielded as a RenderError, and the rest go on.

    `sources` has sources, or (key, source) pairs, and is read only as they are needed. An item's
    `source` is that key, or else the path or name. Unless `ordered`, each page comes as soon as it
    is drawn. The rest is as for render_pages().

    Raises:
        TypeError, ValueError: At the call, for a bad option.
        OperationCancelled: From the iteration, once `token` is cancelled.
    """
    with contextlib.ExitStack() as stack:
        renderer, rest = _renderer_for({**options}, stack)
        pages = renderer.stream(sources, ordered=ordered, priority=priority, token=token, **rest)
        return _closing(pages, stack.pop_all())


def info(source: Input, **options: Unpack[InfoOptions]) -> DocumentInfo:
    """A document's page count, sizes and metadata. It uses the renderer that render_pages() does.

    Raises:
        TypeError, ValueError: For a bad option.
        RenderError: The document cannot be opened.
    """
    with contextlib.ExitStack() as stack:
        renderer, rest = _renderer_for({**options}, stack)
        task = renderer.info(source, **rest)
        stack.callback(task.cancel)  # if the wait is interrupted
        return task.result()


def render_files(
    inputs: Path | Document | Iterable[Path | Document],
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
    own = {name: options.pop(name, None) for name in RendererOptions.__optional_keys__}
    if any(value is not None for value in own.values()):
        return stack.enter_context(Renderer(**own)), options
    if "" not in _shared:  # racing threads agree, and the loser's renderer has started nothing
        _shared.setdefault("", Renderer(idle_timeout=_SHARED_IDLE_TIMEOUT))
    return _shared[""], options


def _closing[Item](pages: PageStream[Item], stack: contextlib.ExitStack) -> PageStream[Item]:
    """A renderer of its own ends with the stream."""
    return pages._then_call(stack.close)
