"""The whole command, from start to exit: a corpus to PNG at 150 dpi on 2 processes."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from results import Ratio

PEERS = Path(__file__).parent / "peers"
MEMORY_LIMIT = 400e6


class Command:
    """Runs a renderer into an empty folder, and notes what that took."""

    def __init__(self, output, *arguments):
        self.output = output
        self.arguments = [sys.executable, *arguments]
        self.peak_memory = 0

    def __call__(self):
        with subprocess.Popen(self.arguments, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, self.arguments
        self.peak_memory = max(self.peak_memory, usage.ru_maxrss * 1024)  # of any one process
        self.sizes = [path.stat().st_size for path in self.output.rglob("*.png")]


@pytest.fixture
def output():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ram_disk:
        yield Path(ram_disk, "out")


def test_corpus(race, report, corpus, output):
    ours = Command(output, "-m", "fastexec", "render", corpus, "-o", output, "--workers=2")
    plain = Command(output, PEERS / "pdfium_pool.py", corpus, output, "150", "2")
    peer = "pypdfium2 + Pillow pool"
    race(
        "Corpus to PNG",
        ours,
        {peer: (plain, 7)},
        rounds=5,
        before_each=lambda: shutil.rmtree(output, ignore_errors=True),
    )
    assert len(ours.sizes) == len(plain.sizes)
    report(Ratio("Its files", peer, sum(ours.sizes), sum(plain.sizes), "B", 1 / 1.05))
    report(Ratio("Its largest process", "the limit", ours.peak_memory, MEMORY_LIMIT, "B", 1))
