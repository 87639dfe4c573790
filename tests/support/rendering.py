"""Catching a renderer in the act, and running it among mounts of its own."""

import contextlib
import io
import os
import random
import shlex
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support.gates import PATIENCE, eventually
from support.processes import children_of, started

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
        if path.suffix != ".jsonl"
    }


def samples_in(files):
    """The members of the tar shards among these files, of which none may come twice."""
    members = []
    for name, data in files.items():
        assert name.endswith(".tar")
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            members += [(member.name, tar.extractfile(member).read()) for member in tar]
    assert len(dict(members)) == len(members)
    return dict(members)


def write_archive(path, members):
    """`members` has each one's name and bytes. The extension chooses the format."""
    if path.endswith(".zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:" + path.partition(".tar")[2].lstrip(".")) as archive:
        for name, data in members.items():
            (header := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return path


def kill_at_random_moments(*arguments, times=3):
    """Start `fastexec render` so many times, and kill each after a few more pages."""
    chance = random.Random(len(arguments))
    for _ in range(times):
        with started("-m", "fastexec", "render", "--json", *arguments) as process:
            pages = chance.randrange(1, 25)
            while pages and (line := process.stdout.readline()):
                pages -= '"status": "done"' in line
            process.kill()
