"""A worker that is a copy of this process, and so has no interpreter to start or load."""

import os
import signal

from fastexec._compat import join_non_daemon_threads, run_multiprocessing_finalizers
from fastexec._core.green import unpatched
from fastexec._process.child import ChildEnds, flush_output, serve_native
from fastexec._process.exits import ChildProcess
from fastexec._process.fork_safety import release_inherited_locks, wait_for_imports


class ForkedProcess(ChildProcess):
    def __init__(self, ends: ChildEnds) -> None:
        super().__init__(0)
        self._lasting_imports = wait_for_imports()
        flush_output()  # or both would write what is buffered
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        try:
            try:
                # Fork hooks swallow what a signal handler raises. The child unblocks its own.
                signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
                self._fork(ends)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        except BaseException:
            if self.pid:  # nobody else knows of it
                os.kill(self.pid, signal.SIGKILL)
                self.wait()
            raise

    def _fork(self, ends: ChildEnds) -> None:
        parent, status = os.getpid(), 1
        try:
            self.pid = unpatched("os", "fork")()
            if self.pid == 0:
                release_inherited_locks(self._lasting_imports)
                _reset_signal_handlers()
                serve_native(ends)
                _finish_background_work()
                status = 0
        finally:
            if os.getpid() != parent:
                os._exit(status)


def _reset_signal_handlers() -> None:
    """The program's signal handlers are not the worker's."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)


def _finish_background_work() -> None:
    """Wait for the threads and queues that tasks have left running. The exit hooks are not ours."""
    join_non_daemon_threads()
    run_multiprocessing_finalizers()
    flush_output()
