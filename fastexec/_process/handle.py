"""The parent's handle on one worker process: its descriptors, its memory and its exit."""

import contextlib
import math
import os
import signal
import time

from fastexec._core.engine import TokenBridge, deadline_after, memfd_create, seconds_left
from fastexec._process import descriptors
from fastexec._process.channel import Channel, wait_until_readable
from fastexec._process.child import ChildEnds
from fastexec._process.forked import ForkedProcess
from fastexec._process.killing import kill_with_descendants
from fastexec._process.launch import Launcher
from fastexec._process.memory import MemoryGauge

_EXIT_CHECK_INTERVAL = 0.02


class WorkerProcess:
    """One child process. It belongs to the thread that it serves."""

    def __init__(self, launcher: Launcher, *, measures_memory: bool) -> None:
        self._ends: list[int] = []
        _fill_standard_descriptors()
        try:
            with contextlib.ExitStack() as child_ends:
                ends = self._open_ends(child_ends)
                self.bridge = TokenBridge(ends.shared_memory)
                self.channel = Channel(self._replies, self._requests)
                self.process = launcher.launch(ends)
        except BaseException:
            self._close(*self._ends)
            raise
        self.pid = self.process.pid
        self.priority = 0  # of its latest task
        self._leads_a_group = launcher.makes_process_groups
        self._was_killed_here = False
        self._gauge: MemoryGauge | None = None
        try:
            with contextlib.suppress(FileNotFoundError):  # it has died already, and been reaped
                if measures_memory:
                    is_fork = isinstance(self.process, ForkedProcess)
                    self._gauge = MemoryGauge(self.pid, is_our_fork=is_fork)
        except BaseException:
            self.end()
            raise

    def has_exited(self) -> bool:
        return self.process.poll() is not None

    def outside_signal(self) -> int | None:
        """The signal that has killed it, unless we sent that."""
        exitcode = self.process.poll() or 0
        return -exitcode if exitcode < 0 and not self._was_killed_here else None

    def peak_memory(self) -> int:
        """The most that it has had resident beyond what it was forked with, in bytes."""
        return 0 if self._gauge is None else self._gauge.peak()

    def close_requests(self) -> None:
        """Have it exit, once the threads that its tasks started are done."""
        if self._requests in self._ends:
            self._close(self._requests)

    def wait_for_exit(self, timeout: float) -> bool:
        deadline, delay = deadline_after(timeout), 0.0005
        while not self.has_exited():
            if seconds_left(deadline) <= 0:
                return False
            if wait_until_readable(self.cancel_socket, _EXIT_CHECK_INTERVAL):
                # It has closed its descriptors, so it is probably about to exit.
                time.sleep(delay)
                delay = min(2 * delay, _EXIT_CHECK_INTERVAL)
        return True

    def end(self) -> int:
        """Kill it, with what it started, unless it has exited. Return its exit code."""
        self._was_killed_here = not self.has_exited()
        if self._leads_a_group:
            self.send_signal(signal.SIGKILL)  # a new one may not have its group yet
            _send_signal(-self.pid, signal.SIGKILL)
        elif not self.has_exited():
            kill_with_descendants(self.pid)
        self.wait_for_exit(math.inf)  # unlike wait(), this lets greenlets run
        exitcode = self.process.wait()
        self._close(*self._ends)
        if self._gauge is not None:
            self._gauge.close()
            self._gauge = None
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
        self.cancel_socket, cancel_socket = split(*descriptors.socket_with_child())
        # It has no name, so nothing is left behind however the processes end.
        shared_memory = memfd_create(b"fastexec-token")
        child_ends.callback(os.close, shared_memory)
        return ChildEnds(requests, replies, cancel_socket, shared_memory)

    def _close(self, *ends: int) -> None:
        for end in ends:
            self._ends.remove(end)
            descriptors.close_our_end(end)


def _fill_standard_descriptors() -> None:
    """Open /dev/null on any of 0 to 2 that is closed, so that no pipe of ours gets that number.

    Such a pipe would receive the program's output, or be replaced in the child.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _send_signal(target: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)
