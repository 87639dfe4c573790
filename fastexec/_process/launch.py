"""Starting a worker process as a fresh interpreter or, if so asked, the first few by a fork."""

import functools
import os
import sys
import threading
from typing import Protocol

from fastexec._process.child import ChildEnds
from fastexec._process.forked import ForkedProcess
from fastexec._process.pickling import Codec

_BOOTSTRAP = """\
import sys
sys.path[:] = sys.argv[5:]
from fastexec._process.child import ChildEnds, serve_greeted
serve_greeted(ChildEnds(*map(int, sys.argv[1:5])))
"""


class Process(Protocol):
    """The part of subprocess.Popen that supervision needs."""

    @property
    def pid(self) -> int: ...
    def poll(self) -> int | None: ...
    def wait(self) -> int: ...


class Launcher(Protocol):
    codec: Codec
    greeting: list[bytes]
    """The first message, or nothing if the child needs none to initialize."""

    @property
    def launches_at_submit(self) -> int:
        """How many workers a submit that needs one starts itself. If 0, their threads do."""

    def launch(self, ends: ChildEnds) -> Process: ...


class InterpreterLauncher:
    """Starts Python with our options and import path. It never imports our main script."""

    def __init__(self, initializer: functools.partial[object] | None, forks: int) -> None:
        self._forks_left = forks
        self.codec = Codec()
        self.greeting = [b"".join(self.codec.dump((sys.argv, initializer), to_worker=True))]

    @property
    def launches_at_submit(self) -> int:
        return self._forks_left if threading.active_count() == 1 else 0

    def launch(self, ends: ChildEnds) -> Process:
        if self.launches_at_submit:
            self._forks_left -= 1
            return ForkedProcess(ends)
        self._forks_left = 0
        import subprocess  # slow to import

        options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        path = [os.fspath(entry) for entry in sys.path]
        return subprocess.Popen(
            [sys.executable, *options, "-c", _BOOTSTRAP, *map(str, ends), *path],
            stdin=subprocess.DEVNULL,
            pass_fds=ends,
            process_group=0,
        )
