"""The parent's hold on one worker process: its descriptors, its health and its end."""

import _socket
import contextlib
import os
import select
import signal
import threading
import time
from collections.abc import Callable

from fastexec._core.engine import TokenBridge
from fastexec._process.channel import Channel
from fastexec._process.child import ChildEnds
from fastexec._process.launch import Launcher

# A forked child must close the parent's ends of every worker, or they would outlive the parent.
# The lock keeps a fork from landing between opening a descriptor and noting it here.
_parent_ends: set[int] = set()
_parent_ends_lock = threading.RLock()


def _close_inherited_ends() -> None:
    while _parent_ends:
        os.close(_parent_ends.pop())
    _parent_ends_lock._at_fork_reinit()  # type: ignore[attr-defined]


os.register_at_fork(
    before=_parent_ends_lock.acquire,
    after_in_parent=_parent_ends_lock.release,
    after_in_child=_close_inherited_ends,
)


class WorkerProcess:
    """One child process. Only the thread that it serves may use it."""

    def __init__(self, launch: Launcher, watch: Callable[[], None], watch_interval: float) -> None:
        self._ends: list[int] = []
        self.exitcode: int | None = None
        try:
            with contextlib.ExitStack() as child_ends:
                ends = self._open_ends(child_ends)
                self.bridge = TokenBridge(ends.shared_memory)
                self.channel = Channel(self._replies, self._requests, watch, watch_interval)
                self._process = launch(ends)
        except BaseException:
            self._close(*self._ends)
            raise
        self.pid = self._process.pid

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def peak_memory(self) -> int:
        """The most that it has had resident, in bytes."""
        with contextlib.suppress(OSError), open(f"/proc/{self.pid}/status", "rb") as status:
            for line in status:
                if line.startswith(b"VmHWM:"):
                    return int(line.split()[1]) * 1024
        return 0  # it has exited

    def dismiss(self, patience: float) -> int:
        """Let it exit by itself, as it does when we hang up, but only for so long."""
        self._close(self._requests)
        give_up = time.monotonic() + patience
        hang_up = select.poll()
        hang_up.register(self.doorbell, select.POLLHUP)
        while not self.has_exited() and time.monotonic() < give_up:
            if hang_up.poll(20):
                time.sleep(0.001)  # it has closed its descriptors, and is moments from the end
        return self.kill()

    def kill(self) -> int:
        """End it and everything that it started, and return its exit code."""
        if self.exitcode is None:
            if not self.has_exited():  # a new one may not have its group yet
                self._send_kill(self.pid)
            self._send_kill(-self.pid)
            self.exitcode = self._process.wait()
            self._close(*self._ends)
        return self.exitcode

    @staticmethod
    def _send_kill(target: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)

    def _open_ends(self, child_ends: contextlib.ExitStack) -> ChildEnds:
        def split(ours: int, theirs: int) -> tuple[int, int]:
            self._ends.append(ours)
            _parent_ends.add(ours)
            child_ends.callback(os.close, theirs)
            return ours, theirs

        with _parent_ends_lock:
            self._requests, requests = split(*reversed(os.pipe()))
            self._replies, replies = split(*os.pipe())
            self.doorbell, doorbell = split(*(end.detach() for end in _socket.socketpair()))
        shared_memory = _anonymous_file()
        child_ends.callback(os.close, shared_memory)
        return ChildEnds(requests, replies, doorbell, shared_memory)

    def _close(self, *descriptors: int) -> None:
        with _parent_ends_lock:
            for descriptor in descriptors:
                self._ends.remove(descriptor)
                _parent_ends.remove(descriptor)
                os.close(descriptor)


def _anonymous_file() -> int:
    """Memory with no name, so that nothing is left behind however the processes end."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("fastexec-token")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def describe_exit(exitcode: int) -> str:
    if exitcode >= 0:
        return f"exited with code {exitcode}"
    try:
        return f"was killed by {signal.Signals(-exitcode).name}"
    except ValueError:
        return f"was killed by signal {-exitcode}"
