"""Starting a worker process."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Protocol

from fastexec._process.child import ChildEnds

_BOOTSTRAP = """\
import sys
sys.path[:] = sys.argv[5:]
from fastexec._process.child import ChildEnds, serve
serve(ChildEnds(*map(int, sys.argv[1:5])))
"""


class Process(Protocol):
    """The part of subprocess.Popen that supervision needs."""

    @property
    def pid(self) -> int: ...
    def poll(self) -> int | None: ...
    def wait(self) -> int: ...


Launcher = Callable[[ChildEnds], Process]


def launch_interpreter(ends: ChildEnds) -> Process:
    """A fresh interpreter with our options and import path. It never imports our main script."""
    options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    path = [os.fspath(entry) for entry in sys.path]
    return subprocess.Popen(
        [sys.executable, *options, "-c", _BOOTSTRAP, *map(str, ends), *path],
        stdin=subprocess.DEVNULL,
        pass_fds=ends,
        process_group=0,
    )
