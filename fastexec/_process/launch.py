"""Starting a worker process as a fresh interpreter."""

import functools
import os
import subprocess
import sys
from typing import Protocol

from fastexec._process.child import ChildEnds
from fastexec._process.pickling import Codec

_BOOTSTRAP = """\
import sys
sys.path[:] = sys.argv[5:]
from fastexec._process.child import serve_as_interpreter
serve_as_interpreter()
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
    launches_at_submit: int
    """How many workers a submit that needs one starts itself. If 0, worker threads start them."""

    def launch(self, ends: ChildEnds) -> Process: ...


class InterpreterLauncher:
    """Starts Python with our options and import path. It never imports our main script."""

    launches_at_submit = 0

    def __init__(self, initializer: functools.partial[object] | None) -> None:
        self.codec = Codec()
        self.greeting = [b"".join(self.codec.dump((sys.argv, initializer), to_worker=True))]

    def launch(self, ends: ChildEnds) -> Process:
        options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        path = [os.fspath(entry) for entry in sys.path]
        return subprocess.Popen(
            [sys.executable, *options, "-c", _BOOTSTRAP, *map(str, ends), *path],
            stdin=subprocess.DEVNULL,
            pass_fds=ends,
            process_group=0,
        )
