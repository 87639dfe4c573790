"""The same calls, at their defaults, to pdf2image and to fastexec.pdf2image.

pdf2image then runs one pdftoppm, and we use every CPU, with workers that are already warm.
"""

import shutil

import pytest

from fastexec import pdf2image as ours

theirs = pytest.importorskip("pdf2image")
pytestmark = pytest.mark.skipif(not shutil.which("pdftoppm"), reason="pdftoppm is not installed")


def test_defaults(race, corpus):
    paths, counts = sorted(corpus.rglob("*.pdf")), {}

    def convert_with(module):
        # Both return images that are decoded on first use, so neither is charged for that.
        return lambda: counts.update({module: [len(module.convert_from_path(p)) for p in paths]})

    peers = {"pdf2image": (convert_with(theirs), 7)}
    race("Corpus to Pillow images", convert_with(ours), peers, rounds=5)
    assert counts[ours] == counts[theirs]
