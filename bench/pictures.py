"""Checking that every run of every contestant drew the same pages."""

import zlib

import numpy
from PIL import Image

_SIDE = 16
_TOLERANCE = 12  # levels, on average. Renderers differ in the weight of lines and letters.


class Pictures:
    """The first run to be checked is the standard for the others."""

    def __init__(self):
        self._standard = None
        self._outlines = {}  # by checksum, so that only a file that is new has to be decoded

    def check(self, folder):
        files = sorted(folder.rglob("page-*"))
        drawn = {path.relative_to(folder): self._outline_of(path) for path in files}
        self._standard = self._standard or drawn
        assert drawn
        assert drawn.keys() == self._standard.keys()
        for name, (size, levels) in drawn.items():
            expected_size, expected = self._standard[name]
            assert numpy.allclose(size, expected_size, atol=2), name
            assert abs(levels - expected).mean() < max(_TOLERANCE, (255 - expected.mean()) / 2), (
                name
            )
            assert (levels.min() == 255) == (expected.min() == 255) or expected.min() > 250, name

    def _outline_of(self, path):
        if (checksum := zlib.crc32(path.read_bytes())) not in self._outlines:
            with Image.open(path) as image:
                small = image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX)
                self._outlines[checksum] = image.size, numpy.asarray(small, float)
        return self._outlines[checksum]
