"""Catching a renderer in the act, and running it among mounts of its own."""

import contextlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.gates import PATIENCE, eventually
from support.processes import children_of

OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")

_SLOW_PAGE_BYTES = 4166**2 * 4  # its bitmap at 150 dpi
_LONGER_THAN_A_SHORT_STEP = 0.1


def descendants_of(pid):
    with contextlib.suppress(FileNotFoundError):
        for child in children_of(pid):
            yield child
            yield from descendants_of(child)


def drawing_slow_pages(ancestor):
    """The processes that have PDFium and a slow page's bitmap, and run, with their CPU times."""
    found = {}
    for pid in descendants_of(ancestor):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            is_large = int(fields[21]) * os.sysconf("SC_PAGESIZE") > _SLOW_PAGE_BYTES
            seconds = int(fields[11]) / os.sysconf("SC_CLK_TCK")
            # Until its exec(), a new child has the test's own memory, PDFium included.
            is_busy = fields[0] == "R" and seconds > 0.02
            if is_busy and is_large and "pdfium" in Path(f"/proc/{pid}/maps").read_text():
                found[pid] = seconds
    return found


def await_slow_page(ancestor):
    """The id of the process that is drawing one."""
    first_seen, found = {}, []

    def has_kept_at_it():  # a warm worker may be as large, and busy with a short step
        for pid, seconds in drawing_slow_pages(ancestor).items():
            if seconds > first_seen.setdefault(pid, seconds) + _LONGER_THAN_A_SHORT_STEP:
                found.append(pid)
        return found

    eventually(has_kept_at_it)
    return found[0]


def require_own_mounts():
    probe = subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", "."], capture_output=True)
    if probe.returncode:
        pytest.skip("this system does not let a user mount a filesystem")


def run_with_own_mounts(script):
    """A shell script's output and errors. In it, $FASTEXEC is the command."""
    require_own_mounts()
    return subprocess.run(
        [*OWN_MOUNTS, "sh", "-c", script],
        env={**os.environ, "FASTEXEC": f"{shlex.quote(sys.executable)} -m fastexec"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
        check=True,
    ).stdout.strip()


def files_in(folder):
    """Each file's bytes by its name, apart from the manifest."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if path.name != "manifest.jsonl"
    }
