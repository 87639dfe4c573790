"""`fmt` and the options that go with it: what the workers draw, and the file that it becomes."""

import io
from collections.abc import Mapping
from typing import Literal

from fastexec import pdf

JpegOptions = Mapping[str, int | bool | str]

_FORMATS: dict[str, Literal["jpeg", "png", "tiff", "ppm"]] = {
    "jpeg": "jpeg",
    "jpg": "jpeg",
    "png": "png",
    "tif": "tiff",
    "tiff": "tiff",
}
_EXTENSIONS = {"jpeg": "jpg", "png": "png", "tiff": "tif", "ppm": "ppm"}
_POPPLER_QUALITY = 75


class Encoding:
    """Workers make the file, unless it is of a kind that the renderer does not write."""

    def __init__(
        self, fmt: str, jpegopt: JpegOptions | None, transparent: bool, grayscale: bool
    ) -> None:
        self._format = kind = _FORMATS.get(fmt.lower().removeprefix("."), "ppm")
        self.extension = "pgm" if kind == "ppm" and grayscale else _EXTENSIONS[kind]
        self.options: pdf.VariantOptions = {"color": "gray" if grayscale else "rgb"}
        if transparent and kind in ("png", "tiff"):
            self.options["color"], grayscale = "rgba", False

        given = (jpegopt or {}) if kind == "jpeg" else {}
        self._quality = int(given.get("quality", _POPPLER_QUALITY))
        if not 0 <= self._quality <= 100:
            raise ValueError(f"jpegopt's quality must be from 0 to 100, not {self._quality}")
        self._flags = {
            name: True for name in ("progressive", "optimize") if given.get(name) in (True, "y")
        }
        # Poppler stores a grey PNG or JPEG in three channels.
        if not self._flags and not (grayscale and kind in ("png", "jpeg")):
            self.options["format"] = kind
            if kind == "jpeg":
                self.options["quality"] = max(self._quality, 1)

    def file_of(self, page: pdf.Page) -> bytes | bytearray:
        if page.format is not None:
            return page.data
        image, file = page.to_pil(), io.BytesIO()
        (image if image.mode == "RGB" else image.convert("RGB")).save(
            file,
            self._format,
            dpi=image.info["dpi"],
            quality=self._quality,
            compress_level=1,
            **self._flags,
        )
        return file.getvalue()
