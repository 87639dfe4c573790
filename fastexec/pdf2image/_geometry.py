"""`dpi`, `size` and `use_cropbox`, as the renderer's options."""

import itertools
from collections.abc import Generator

from fastexec import pdf
from fastexec.pdf2image._reading import Reading

Size = float | tuple[float] | tuple[float | None, float | None]


def geometry(dpi: float, size: Size | None, use_cropbox: bool) -> pdf.VariantOptions:
    options: pdf.VariantOptions = {"box": "crop" if use_cropbox else "media", "round_up": True}
    match size:
        case None:
            width = height = None
        case (int() | float() as side) | tuple([side]):
            width = height = _pixels(side)
        case tuple([across, down]):
            width, height = _pixels(across), _pixels(down)
            options["stretch"] = bool(width and height)
        case _:
            raise ValueError(f"size must be a number, or a tuple of one or two, not {size!r}")
    if width or height:
        options["size"] = width, height
    else:
        options["dpi"] = float(dpi) or None  # Poppler reads 0 as 150, which is our default too
    return options


def sized_pages(
    reading: Reading, first: int, last: int | None, options: pdf.VariantOptions
) -> Generator[pdf.Page]:
    """Poppler applies (width, height) before a page's own rotation, and the renderer after it."""
    size = options.get("size")
    if not isinstance(size, tuple) or size[0] == size[1]:
        with reading.pages(first, last, **options) as pages:
            yield from pages
        return
    for is_sideways, run in itertools.groupby(
        reading.info().page_rotations[first - 1 : last], lambda rotation: rotation % 180
    ):
        following = first + len(list(run))
        turned: pdf.VariantOptions = {**options, "size": size[::-1] if is_sideways else size}
        with reading.pages(first, following - 1, **turned) as pages:
            yield from pages
        first = following


def _pixels(side: float | None) -> int | None:
    """Poppler's -1 leaves a side free, as None does."""
    return None if side is None or int(side) <= 0 else int(side)
