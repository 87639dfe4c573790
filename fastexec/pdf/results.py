"""What the rendering calls give: pages in memory, and records of those written."""

import functools
import io
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

lazy from PIL import Image

from fastexec.pdf.errors import RenderError

BITS = {"1": 1, "L": 8, "RGB": 24, "RGBA": 32}
"""Of one pixel, by mode."""

WordFields = tuple[str, int, int, int, int, int]


class _Length(NamedTuple):
    page_count: int
    page_sizes: list[tuple[float, float]]


class DocumentInfo(_Length):
    """A document's length, and each page's (width, height) in points, as it is displayed.

    As a tuple it is those two. It also has `page_rotations`, in degrees clockwise; `metadata`, the
    entries of the document's information dictionary as text ("Title", "Author" and so on);
    `encrypted`; and `pdf_version`, such as "1.7".
    """

    page_rotations: list[int]
    metadata: dict[str, str]
    encrypted: bool
    pdf_version: str | None


class Word(NamedTuple):
    """A word, its box in the image's pixels, and the number of its line on the page, from 0."""

    text: str
    left: int
    top: int
    right: int
    bottom: int
    line: int


class Geometry(NamedTuple):
    """How a page became an image."""

    width: int
    height: int
    box: tuple[float, ...]
    rotation: int
    scale: float
    region: tuple[int, ...]


class Page:
    """One rendered page. It owns its memory, and `numpy.asarray(page)` is a view of that.

    `data` holds rows of pixels in `mode` ("RGB", "L", "RGBA", or "1" with eight pixels to a byte)
    or, if `format` is not None, an image file.

    `box` is the visible (left, bottom, right, top) in points. It was
    turned clockwise by `rotation` degrees and drawn at `scale` pixels a point.
    `region` is the (left, top, right, bottom) of that whole image that this one holds.

    `text` and `words` are None unless they were asked for. `variants` has its other images, by
    name. `warnings` says what could not be drawn. `source` is the document's path or name, or the
    key that it was given in a stream.
    """

    def __init__(
        self,
        source: Any,
        number: int,
        geometry: Geometry,
        mode: str,
        format: str | None,
        data: bytes | bytearray,
        text: str | None,
        words: list[WordFields] | None,
        warnings: tuple[str, ...],
    ) -> None:
        self.source = source
        self.number = number
        self.width, self.height, self.box, self.rotation, self.scale, self.region = geometry
        self.mode = mode
        self.format = format
        self.data = data
        self.text = text
        self.warnings = warnings
        self.variants: dict[str, Page] = {}
        self._words = words  # plain tuples, which cross from the worker ten times as fast
        self._count: tuple[int, Any] = (0, None)  # the document's length, and its file's version

    @functools.cached_property
    def words(self) -> list[Word] | None:
        """Line by line, and in reading order within each."""
        return None if self._words is None else list(map(Word._make, self._words))

    def __repr__(self) -> str:
        return f"<Page {self.number}: {self.width}x{self.height} {self.format or self.mode}>"

    def to_pil(self) -> Image.Image:
        """The page as a Pillow image. Raises ValueError if its format is "none"."""
        self._check_drawn()
        if self.format is not None:
            return Image.open(io.BytesIO(self.data))
        image = Image.frombytes(self.mode, (self.width, self.height), self.data)
        image.info["dpi"] = (self.scale * 72,) * 2
        return image

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to `path`: as it is if it has a format, and else as the extension says.

        Raises ValueError for an unknown extension or the format "none", and OSError.
        """
        self._check_drawn()
        if self.format is not None:
            with open(path, "wb") as file:
                file.write(self.data)
            return
        image, extension = self.to_pil(), os.path.splitext(path)[1].lower()
        settings: dict[str, Any] = {"dpi": image.info["dpi"]}
        if extension in (".tif", ".tiff"):
            settings["compression"] = "group4" if self.mode == "1" else "tiff_adobe_deflate"
        if extension in (".jpg", ".jpeg", ".webp"):
            settings["quality"] = 90
        if self.mode == "RGBA" and extension not in (".png", ".webp", ".tif", ".tiff"):
            paper = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(paper, image).convert("RGB")
        image.save(path, **settings)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self.format is not None or self.mode == "1":  # it takes a copy to unpack these
            return dict(self.to_pil().convert(self.mode).__array_interface__)
        channels = () if self.mode == "L" else (BITS[self.mode] // 8,)
        shape = (self.height, self.width, *channels)
        return {"version": 3, "typestr": "|u1", "shape": shape, "data": self.data}

    def _check_drawn(self) -> None:
        if self.format == "none":
            raise ValueError('a page of the format "none" has no image')


class OutputFile(NamedTuple):
    """One file of a page. `kind` is a format, "text", "words", "multipage" or as in "thumb.webp".

    `path` is relative to the output folder. `checksum` is as in "crc32:0a1b2c3d", or None for a
    file that was written under a version 1 manifest.
    """

    kind: str
    path: str
    bytes: int
    checksum: str | None

    @classmethod
    def of(cls, kind: str, path: str, size: int, crc32: int | None) -> OutputFile:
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
    too, and any others. `replaced` says that it took the place of one drawn with other options.
    `error_type` names a RenderError class, and `error` gives the cause. The geometry is a Page's.
    If the page lacks a font, `fonts` is a digest of those that were installed. With `tar=`, the
    paths are those of members of the shard that `tar` names.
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
    region: tuple[int, ...] | None = None
    tar: str | None = None

    @classmethod
    def of(cls, error: RenderError) -> Record:
        """The record of a failure."""
        kind = type(error).__name__
        return cls(error.source, error.page, "failed", error_type=kind, error=error.cause)

    def of_version(self, size: int, mtime_ns: int) -> Record:
        """The same record, for the source as it was with that size and modification time."""
        return self._replace(source_size=size, source_mtime_ns=mtime_ns)

    def with_files(self, files: Sequence[OutputFile], format: str | None) -> Record:
        """The same record, with these files. The one in that `format` is its image."""
        if files and files[0].kind == format:
            return self._replace(output=files[0].path, bytes=files[0].bytes, files=tuple(files))
        return self._replace(files=tuple(files))

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Record:
        """From a parsed line of a manifest, of any version."""
        fields = {name: entry[name] for name in cls._fields if name in entry}
        for name in ("box", "warnings", "region"):
            if fields.get(name) is not None:
                fields[name] = tuple(fields[name])
        files = entry.get("files", ())
        fields["files"] = tuple(OutputFile(*map(file.get, OutputFile._fields)) for file in files)
        return cls(**fields)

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
