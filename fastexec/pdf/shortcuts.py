"""Rendering without keeping a Renderer."""

import contextlib
from collections.abc import Generator, Iterable
from typing import Any

from fastexec.pdf.options import Staffing
from fastexec.pdf.page import Page
from fastexec.pdf.records import Report
from fastexec.pdf.renderer import Path, Renderer
from fastexec.pdf.steps import Input

_SHARED_IDLE_TIMEOUT = 10.0

_shared: dict[str, Renderer] = {}


def render_pages(source: Input, **options: Any) -> Generator[Page]:
    """Renderer.render_pages(). `options` may also hold a Renderer's, such as workers=4.

    Calls with none of those share one renderer, whose workers end after 10 idle seconds.
    """
    with contextlib.ExitStack() as stack:
        pages = _renderer_for(options, stack).render_pages(source, **options)
        return _and_then_close(pages, stack.pop_all())


def render_files(inputs: Path | Iterable[Path], output: Path, **options: Any) -> Report:
    """Renderer.render_files(), with a renderer chosen as for render_pages()."""
    with contextlib.ExitStack() as stack:
        return _renderer_for(options, stack).render_files(inputs, output, **options)


def _renderer_for(options: dict[str, Any], stack: contextlib.ExitStack) -> Renderer:
    """It takes its own options out of the others."""
    own = {name: options.pop(name, None) for name in (*Staffing._fields, "client")}
    if any(value is not None for value in own.values()):
        return stack.enter_context(Renderer(**own))
    # Racing threads agree through setdefault, and the loser's renderer has started nothing.
    return _shared.get("") or _shared.setdefault("", Renderer(idle_timeout=_SHARED_IDLE_TIMEOUT))


def _and_then_close(pages: Generator[Page], stack: contextlib.ExitStack) -> Generator[Page]:
    with stack:
        yield from pages
