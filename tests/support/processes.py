"""Running programs, and looking at processes."""

import contextlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from support.gates import PATIENCE


@contextlib.contextmanager
def started(*arguments, **options):
    """Python, running with these arguments in a session of its own. It is killed on leaving."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(
        [sys.executable, *map(os.fspath, arguments)],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
        text=True,
        errors="surrogateescape",
        **(defaults | options),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def started_script(source, **options):
    return started("-c", textwrap.dedent(source), **options)


def run_script(source):
    """The output of a program that must succeed, with nothing on standard error."""
    with started_script(source) as process:
        output, errors = process.communicate(timeout=3 * PATIENCE)
    assert (process.returncode, errors) == (0, ""), errors
    return output.strip()


def process_state(pid):
    """The kernel's letter for it, such as T for stopped, or X once it is gone."""
    try:
        status = Path(f"/proc/{pid}/stat").read_text()
    except FileNotFoundError, ProcessLookupError:
        return "X"
    return status.rpartition(")")[2].split()[0]


def is_alive(pid):
    return process_state(pid) not in "ZX"


def children_of(pid):
    children = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children += map(int, (thread / "children").read_text().split())
    return children


def open_descriptors():
    return len(os.listdir("/proc/self/fd"))
