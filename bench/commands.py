"""Whole programs as contestants: fastexec's command, and its peers'."""

import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

PEERS = Path(__file__).parent / "peers"
PROGRAMS = Path(sys.executable).parent

_PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Command:
    """Calling it runs the program, and notes what that took and left in the output folder."""

    def __init__(self, output, *arguments, jobs=b"", folders=()):
        self.output = output
        self.arguments = list(map(str, arguments))
        self.jobs = jobs
        self.folders = folders  # in the output, for a program that does not make them

    def __call__(self):
        self.output.mkdir(exist_ok=True)
        for name in self.folders:
            (self.output / name).mkdir()
        began = time.perf_counter()
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(self.arguments, input=self.jobs, check=True, **silent)
        self.seconds = time.perf_counter() - began
        Command.latest = self

    def measure_memory(self):
        """Run it, and return the most that any one of its processes had resident."""
        # A child of this process would start out with our own peak as its record.
        kilobytes = subprocess.check_output([sys.executable, "-c", _PEAK_OF, *self.arguments])
        shutil.rmtree(self.output)
        return int(kilobytes) * 1024

    @classmethod
    def clear(cls, output):
        """Between runs, and so untimed."""
        if output.exists():
            images = (path for path in output.rglob("*.*") if path.suffix != ".jsonl")
            cls.latest.sizes = [path.stat().st_size for path in images if path.is_file()]
            shutil.rmtree(output)


def fastexec(inputs, output, *options):
    return Command(output, PROGRAMS / "fastexec", "render", inputs, "-o", output, *options)


def pool_of(engine, folder, output, *options):
    """A peer in a standard process pool, or None if it is not installed."""
    if not (shutil.which(engine) if engine == "mutool" else importlib.util.find_spec(engine)):
        return None
    return Command(
        output, sys.executable, PEERS / "render_pool.py", engine, folder, output, *options
    )


def fastpdf2png(program, folder, output, dpi):
    if not shutil.which(program):
        return None
    paths = sorted(folder.rglob("*.pdf"))
    jobs = "".join(f"{path}\t{output}/{path.stem}/page-%04d.png\n" for path in paths)
    return Command(
        output,
        program,
        "--pool",
        dpi,
        2,
        "-c",
        2,
        jobs=os.fsencode(jobs),
        folders=[path.stem for path in paths],
    )
