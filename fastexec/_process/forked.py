"""A worker that is a copy of this process, and so has no interpreter to start or load."""

import os
import signal

from fastexec._process.child import ChildEnds, flush_output, serve_greeted


class ForkedProcess:
    def __init__(self, ends: ChildEnds) -> None:
        flush_output()  # or both would write what is buffered
        self._exitcode: int | None = None
        self.pid = 0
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
            self.pid = os.fork()
            if self.pid == 0:
                _shed_inheritance()
                serve_greeted(ends)
                status = 0
        finally:
            if os.getpid() != parent:
                os._exit(status)

    def poll(self) -> int | None:
        """Any thread may call this, so it leaves the reaping to wait()."""
        return self._hear(os.WNOHANG | os.WNOWAIT)

    def wait(self) -> int:
        self._exitcode = self._hear(0)
        assert self._exitcode is not None
        return self._exitcode

    def _hear(self, options: int) -> int | None:
        if self._exitcode is not None:
            return self._exitcode
        try:
            end = os.waitid(os.P_PID, self.pid, os.WEXITED | options)
        except ChildProcessError:  # somebody else has reaped it
            return 0
        return end and (end.si_status if end.si_code == os.CLD_EXITED else -end.si_status)


def _shed_inheritance() -> None:
    """The program's standard input and signal handlers are not the worker's."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
