"""The keyword options of the rendering calls, as types that editors and type checkers follow.

None asks for an option's default, except that `timeout=None` means no limit.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from distributed import Client

Path = str | os.PathLike[str]


class VariantOptions(TypedDict, total=False):
    """How one image of a page is drawn."""

    dpi: float | None
    """The resolution. The default is 150."""
    size: tuple[int | None, int | None] | str | None
    """Fit the page into this (width, height) in pixels, instead of a `dpi`. One may be None."""
    max_side: int | None
    """Shrink the page if a side would have more pixels than this."""
    format: Literal["png", "jpeg", "jpg", "webp", "tiff", "tif", "ppm", "none"] | None
    """The file format. Files default to PNG, and pages in memory to plain pixels."""
    quality: int | None
    """Of JPEG and WebP, from 1 to 100. The default is 90."""
    color: Literal["auto", "rgb", "gray", "grey", "rgba", "mono"] | None
    """With "auto", a colourless page is grey. Files default to that, and pages to "rgb"."""
    rotate: int | None
    """Degrees clockwise, in quarter turns, on top of the page's own rotation."""
    annotations: bool | None
    """False leaves annotations out."""
    forms: bool | None
    """False leaves form fields out."""
    draft: bool | None
    """Turn anti-aliasing off, for speed."""
    exact: bool | None
    """Leave all images to PDFium, though we draw the common kinds faster."""
    box: Literal["crop", "media"] | None
    """Which of its boxes is the page. The default is the CropBox, which viewers show."""
    region: tuple[int, int, int, int] | str | None
    """Draw only this (left, top, right, bottom) of the image, in its pixels."""
    round_up: bool | None
    """Round the image's size up, as Poppler does, and not to the nearest pixel."""
    stretch: bool | None
    """Fill `size` exactly, whatever the page's shape."""


class PageOptions(VariantOptions, total=False):
    """How one page is drawn."""

    font_dir: Path | Iterable[Path] | None
    """Folders to look in first for fonts that are not embedded."""
    words: bool | None
    """Also find the page's words, and where they are on the image."""
    variants: Mapping[str, VariantOptions] | None
    """More images of the page, by name. Each inherits the options that it does not set."""
    text: bool | None
    """Also extract the page's text."""
    password: str | bytes | Iterable[str | bytes] | None
    """Candidates, tried in turn. They are never logged or stored."""
    timeout: float | None
    """Seconds for each page, opening included. The default is 60."""


class PagesOptions(PageOptions, total=False):
    """How a document's pages are drawn, and which."""

    pages: int | str | Iterable[int] | None
    """Page numbers from 1, or text such as "1-3,7,10-". The default is all."""


class FilesOptions(PagesOptions, total=False):
    """How pages are drawn into a folder."""

    root: Path | None
    """Name each source's folder by its path below this one."""
    overwrite: bool | None
    """Replace pages that are another source's, or that no run has written."""
    skip_failed: bool | None
    """Report what has failed before, without trying it again."""
    multipage: bool | None
    """Write one TIFF file for each document."""
    name: str | None
    """A page's path, without its extension. The default is "{name}/page-{page:04}"."""
    tar: int | str | None
    """Write WebDataset shards of about this size, in bytes or as text such as "1G"."""
    shard: tuple[int, int] | str | None
    """Do only this (part, number of parts) of the job, or text such as "0/8", from 0."""


class RendererOptions(TypedDict, total=False):
    """The Renderer arguments that the functions render_pages() and render_files() take too."""

    workers: int | None
    """Worker processes. The default is the usable CPUs."""
    memory_limit: int | str | None
    """Resident memory for each worker, in bytes or as text such as "2G"."""
    scheduler: str | None
    """The address of a Dask scheduler to run on."""
    client: "Client | None"  # noqa: UP037 (it must be readable without Dask)
    """A Dask client to run on."""


class InfoOptions(RendererOptions, total=False):
    """The options of the function info(). They are as in PageOptions."""

    password: str | bytes | Iterable[str | bytes] | None
    timeout: float | None
    box: Literal["crop", "media"]


class RenderPagesOptions(PagesOptions, RendererOptions, total=False):
    """The options of the function render_pages()."""


class RenderFilesOptions(FilesOptions, RendererOptions, total=False):
    """The options of the function render_files()."""
