"""The parent's hold on one worker process: its descriptors, its health and its end."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Callable

from fastexec._core.engine import TokenBridge, memfd_create
from fastexec._process import descriptors
from fastexec._process.channel import Channel
from fastexec._process.child import ChildEnds
from fastexec._process.launch import Process


class WorkerProcess:
    """One child process. It belongs to the thread that it serves."""

    def __init__(self, launch: Callable[[ChildEnds], Process]) -> None:
        self._ends: list[int] = []
        _fill_standard_descriptors()
        try:
            with contextlib.ExitStack() as child_ends:
                ends = self._open_ends(child_ends)
                self.bridge = TokenBridge(ends.shared_memory)
                self.channel = Channel(self._replies, self._requests)
                self.process = launch(ends)
        except BaseException:
            self._close(*self._ends)
            raise
        self.pid = self.process.pid

    def has_exited(self) -> bool:
        return self.process.poll() is not None

    def peak_memory(self) -> int:
        """The most that it has had resident, in bytes."""
        with contextlib.suppress(OSError), open(f"/proc/{self.pid}/status", "rb") as status:
            for line in status:
                if line.startswith(b"VmHWM:"):
                    return int(line.split()[1]) * 1024
        return 0  # it has exited

    def dismiss(self, patience: float) -> int:
        """Give it so long to exit, as it does when we hang up. Then end it, and all it started."""
        self._close(self._requests)
        give_up = time.monotonic() + patience
        hang_up = select.poll()
        hang_up.register(self.doorbell, select.POLLHUP)
        while not self.has_exited() and time.monotonic() < give_up:
            if hang_up.poll(20):
                time.sleep(0.001)  # it has closed its descriptors, and is moments from the end
        self.send_signal(signal.SIGKILL)  # a new one may not have its group yet
        _send_signal(-self.pid, signal.SIGKILL)
        exitcode = self.process.wait()
        self._close(*self._ends)
        return exitcode

    def send_signal(self, number: int) -> None:
        """Any thread may call this."""
        if not self.has_exited():
            _send_signal(self.pid, number)

    def _open_ends(self, child_ends: contextlib.ExitStack) -> ChildEnds:
        def split(ours: int, theirs: int) -> tuple[int, int]:
            self._ends.append(ours)
            child_ends.callback(os.close, theirs)
            return ours, theirs

        self._requests, requests = split(*descriptors.pipe_to_child())
        self._replies, replies = split(*descriptors.pipe_from_child())
        self.doorbell, doorbell = split(*descriptors.socket_with_child())
        shared_memory = _anonymous_file()
        child_ends.callback(os.close, shared_memory)
        return ChildEnds(requests, replies, doorbell, shared_memory)

    def _close(self, *ends: int) -> None:
        for end in ends:
            self._ends.remove(end)
            descriptors.close_our_end(end)


def _fill_standard_descriptors() -> None:
    """A pipe that took the number of a closed one would be written to, or replaced in the child."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _send_signal(target: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def _anonymous_file() -> int:
    """Memory with no name, so that nothing is left behind however the processes end."""
    if sys.platform == "linux":
        return memfd_create(b"fastexec-token")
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
