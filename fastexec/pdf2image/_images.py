"""Pillow images of files in memory. As pdf2image's are, they are decoded on first use."""

import io
from typing import Any

from PIL import Image, PpmImagePlugin


def image_of(data: bytes | bytearray, widen: bool) -> Image.Image:
    """With `widen`, a grey PPM file gives an RGB image."""
    image = Image.open(io.BytesIO(data))  # which shares the bytes
    return _WidenedPpm(io.BytesIO(data)) if widen and image.mode == "L" else image


class _WidenedPpm(PpmImagePlugin.PpmImageFile):
    """A page that has no colour costs a third as much to send and to keep, until it is used."""

    def _open(self) -> None:
        super()._open()
        self._mode, self.custom_mimetype = "RGB", "image/x-portable-pixmap"

    def load(self) -> Any:  # Pillow does not export the type
        if self.tile and isinstance(self.fp, io.BytesIO):
            pixels = self.fp.getvalue()[-self.width * self.height :]
            self.im = Image.frombuffer("L", self.size, pixels, "raw", "L", 0, 1).convert("RGB").im
            self.tile, self.fp, self.readonly = [], None, 0
        return super().load()
