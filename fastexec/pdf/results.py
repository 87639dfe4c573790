"""What the rendering calls give: pages in memory, and records of those written."""

import io
import json
from typing import TYPE_CHECKING, Any, NamedTuple

from fastexec.pdf.errors import RenderError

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
    image file. `box` is the visible (left, bottom, right, top) in points. It was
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


class OutputFile(NamedTuple):
    """One file of a page. `kind` is its image format, or "text".

    `path` is relative to the output folder. `checksum` is as in "crc32:0a1b2c3d", or None for a
    file that was written under a version 1 manifest.
    """

    kind: str
    path: str
    bytes: int
    checksum: str | None

    @classmethod
    def of(cls, kind: str, path: str, size: int, crc32: int | None) -> "OutputFile":
        """From a checksum that is a number."""
        return cls(kind, path, size, None if crc32 is None else f"crc32:{crc32:08x}")

    @staticmethod
    def parse_checksum(checksum: str) -> int:
        """The number in a `checksum`."""
        return int(checksum.removeprefix("crc32:"), 16)


class Record(NamedTuple):
    """One page, or a source that failed as a whole. What does not apply is None.

    `status` is "done", "failed", or "skipped" for a page that an earlier run finished.
    `output` is the image, relative to the output folder, and holds `bytes` bytes. `files` has it
    too, and any text. `replaced` says that it took the place of one drawn with other options.
    `error_type` names a RenderError class, and `error` gives the cause. The geometry is a Page's.
    If the page lacks a font, `fonts` is a digest of those that were installed.
    """

    source: str
    page: int | None
    status: str
    output: str | None = None
    bytes: int | None = None
    width: int | None = None
    height: int | None = None
    box: tuple[float, ...] | None = None
    rotation: int | None = None
    scale: float | None = None
    seconds: float | None = None
    warnings: tuple[str, ...] = ()
    error_type: str | None = None
    error: str | None = None
    source_size: int | None = None
    source_mtime_ns: int | None = None
    files: tuple[OutputFile, ...] = ()
    replaced: bool = False
    fonts: str | None = None

    @classmethod
    def of(cls, error: RenderError) -> "Record":
        """The record of a failure."""
        kind = type(error).__name__
        return cls(error.source, error.page, "failed", error_type=kind, error=error.cause)

    def of_version(self, size: int, mtime_ns: int) -> "Record":
        """The same record, for the source as it was with that size and modification time."""
        return self._replace(source_size=size, source_mtime_ns=mtime_ns)

    def to_json(self) -> str:
        """Its line in the manifest, which is ASCII whatever the file's name."""
        files = [file._asdict() for file in self.files]
        return json.dumps({"type": "record", **self._asdict(), "files": files})


class Report:
    """How many pages a batch `rendered` and `skipped`, and the records that need attention.

    `replaced` counts the rendered pages that took the place of ones drawn with other options.
    `failures` has a record for each failed page or source, and `warnings` each page that has any.
    """

    def __init__(self) -> None:
        self.rendered = 0
        self.skipped = 0
        self.replaced = 0
        self.failures: list[Record] = []
        self.warnings: list[Record] = []

    def add(self, record: Record) -> None:
        """Count a record in."""
        self.rendered += record.status == "done"
        self.skipped += record.status == "skipped"
        self.replaced += record.replaced
        if record.status == "failed":
            self.failures.append(record)
        if record.warnings:
            self.warnings.append(record)

    def __repr__(self) -> str:
        failed = len(self.failures)
        return f"<Report: {self.rendered} rendered, {self.skipped} skipped, {failed} failed>"
