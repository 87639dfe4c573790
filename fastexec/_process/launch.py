"""Starting a worker process as a fresh interpreter or, if so asked, the first few by a fork."""

import functools
import os
import sys
import threading
from typing import Protocol

from fastexec._compat import interpreter_options
from fastexec._core.engine import threads_are_green
from fastexec._process.child import ChildEnds
from fastexec._process.exits import ChildProcess
from fastexec._process.forked import ForkedProcess
from fastexec._process.pickling import Codec

_BOOTSTRAP = """\
import sys
sys.path[:] = sys.argv[5:]
from fastexec._process.child import ChildEnds, serve_native
serve_native(ChildEnds(*map(int, sys.argv[1:5])))
"""


class Process(Protocol):
    """The part of subprocess.Popen that supervision needs."""

    @property
    def pid(self) -> int: ...
    def poll(self) -> int | None: ...
    def wait(self) -> int: ...


class Launcher(Protocol):
    codec: Codec
    makes_process_groups: bool
    """Whether each worker leads its own, or stays in the program's."""
    first_message: list[bytes]
    """The first message, or nothing if the child needs none to initialize."""

    @property
    def launches_at_submit(self) -> int:
        """How many workers a submit that needs one starts itself. If 0, their threads do."""

    def launch(self, ends: ChildEnds) -> Process: ...


class InterpreterLauncher:
    """Starts Python with our options and import path. It never imports our main script."""

    makes_process_groups = True

    def __init__(self, initializer: functools.partial[object] | None, forks: int) -> None:
        self._forks_left = forks
        self.codec = Codec()
        self.first_message = [b"".join(self.codec.dump((sys.argv, initializer), to_worker=True))]

    @property
    def launches_at_submit(self) -> int:
        has_threads = threading.active_count() > 1 or threads_are_green()
        return 0 if has_threads else self._forks_left

    def launch(self, ends: ChildEnds) -> Process:
        if self.launches_at_submit:
            self._forks_left -= 1
            return ForkedProcess(ends)
        self._forks_left = 0
        # In a frozen application (PyInstaller), sys.executable would run the application again.
        if getattr(sys, "frozen", False) or not sys.executable:
            return ForkedProcess(ends)
        return _start_interpreter(ends)


def _start_interpreter(ends: ChildEnds) -> Process:
    import subprocess  # slow to import

    path = [os.fspath(entry) for entry in sys.path]
    command = [sys.executable, *interpreter_options(), "-c", _BOOTSTRAP, *map(str, ends), *path]
    if subprocess.Popen.__module__ == "gevent.subprocess" and not threads_are_green():
        from multiprocessing.util import spawnv_passfds  # gevent's works only among greenlets

        return ChildProcess(spawnv_passfds(os.fsencode(sys.executable), command, ends))
    process = subprocess.Popen(command, pass_fds=ends, process_group=0)
    if threads_are_green():  # the hub may reap it, and then tells only this object
        return process
    process.returncode = 0  # or it would reap the child, and report a lost status as success
    return ChildProcess(process.pid)
