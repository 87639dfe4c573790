"""`dpi`, `size` and `use_cropbox`, as the renderer's options."""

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
) -> Generator[pdf.Page, None, None]:
    """Poppler applies (width, height) before a page's own rotation, and the renderer after it.

    Only a drawn page tells its rotation, so drawing starts again wherever that changes.
    """
    size, is_sideways = options.get("size"), False
    while True:
        with reading.pages(first, last, **options) as pages:
            for page in pages:
                is_turned = bool(page.rotation % 180) != is_sideways
                if is_turned and isinstance(size, tuple) and size[0] != size[1]:
                    first, is_sideways, size = page.number, not is_sideways, (size[1], size[0])
                    options = {**options, "size": size}
                    break
                yield page
            else:
                return


def _pixels(side: float | None) -> int | None:
    """Poppler's -1 leaves a side free, as None does."""
    return None if side is None or int(side) <= 0 else int(side)
