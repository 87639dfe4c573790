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


class Command:
    """Calling it runs the program, and notes what that took and left in the output folder."""

    def __init__(self, output, *arguments, jobs=b""):
        self.output = output
        self.arguments = list(map(str, arguments))
        self.jobs = jobs
        self.peak_memory = 0

    def __call__(self):
        self.output.mkdir(exist_ok=True)
        began = time.perf_counter()
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(self.arguments, stdin=subprocess.PIPE, **silent) as process:
            process.stdin.write(self.jobs)
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
        self.seconds = time.perf_counter() - began
        assert status == 0, self.arguments
        self.peak_memory = max(self.peak_memory, usage.ru_maxrss * 1024)  # of any one process
        Command.latest = self

    @classmethod
    def clear(cls, output):
        """Between runs, and so untimed."""
        if output.exists():
            images = (path for path in output.rglob("*.*") if path.suffix != ".jsonl")
            cls.latest.sizes = [path.stat().st_size for path in images if path.is_file()]
            shutil.rmtree(output)


def fastexec(inputs, output, *options):
    return Command(output, PROGRAMS / "fastexec", "render", inputs, "-o", output, *options)


def pool_of(engine, folder, output, dpi, format):
    """A peer in a standard process pool, or None if it is not installed."""
    if not (shutil.which(engine) if engine == "mutool" else importlib.util.find_spec(engine)):
        return None
    return Command(
        output, sys.executable, PEERS / "render_pool.py", engine, folder, output, dpi, format
    )


def fastpdf2png(program, folder, output, dpi):
    if not shutil.which(program):
        return None
    paths = sorted(folder.rglob("*.pdf"))
    jobs = "".join(f"{path}\t{output}/{number}_%04d.png\n" for number, path in enumerate(paths))
    return Command(output, program, "--pool", dpi, 2, "-c", 2, jobs=os.fsencode(jobs))
