"""Pages in memory, and what is known of a document without drawing it."""

import io
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from PIL.Image import Image

CHANNELS = {"L": 1, "RGB": 3, "RGBA": 4}


class DocumentInfo(NamedTuple):
    """A document's length, and each page's (width, height) in points, as it is displayed."""

    page_count: int
    page_sizes: list[tuple[float, float]]


class Geometry(NamedTuple):
    """How a page became an image."""

    width: int
    height: int
    box: tuple[float, ...]
    rotation: int
    scale: float


class Page:
    """One rendered page. It owns its memory, and `numpy.asarray(page)` is a view of that.

    `data` holds rows of pixels in `mode` ("RGB", "L" or "RGBA") or, if `format` is not None, an
    image file. `box` is the visible (left, bottom, right, top) in the page's own points. It was
    turned clockwise by `rotation` degrees and drawn at `scale` pixels a point.
    `text` is None unless it was asked for. `warnings` says what could not be drawn.
    """

    def __init__(
        self,
        number: int,
        geometry: Geometry,
        mode: str,
        format: str | None,
        data: bytes | bytearray,
        text: str | None,
        warnings: tuple[str, ...],
    ) -> None:
        self.number = number
        self.width, self.height, self.box, self.rotation, self.scale = geometry
        self.mode = mode
        self.format = format
        self.data = data
        self.text = text
        self.warnings = warnings

    def __repr__(self) -> str:
        return f"<Page {self.number}: {self.width}x{self.height} {self.format or self.mode}>"

    def to_pil(self) -> "Image":
        """The page as a Pillow image."""
        from PIL import Image

        if self.format is not None:
            return Image.open(io.BytesIO(self.data))
        image = Image.frombytes(self.mode, (self.width, self.height), self.data)
        image.info["dpi"] = (self.scale * 72,) * 2
        return image

    @property
    def __array_interface__(self) -> dict[str, Any]:
        pixels = self.data if self.format is None else self.to_pil().convert(self.mode).tobytes()
        channels = () if self.mode == "L" else (CHANNELS[self.mode],)
        shape = (self.height, self.width, *channels)
        return {"version": 3, "typestr": "|u1", "shape": shape, "data": pixels}
