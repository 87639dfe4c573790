"""How a child process has ended."""

import os
import signal

UNKNOWN_EXIT_CODE = 255  # multiprocessing's own, for a child whose code was lost


class ChildProcess:
    """A child of this process, which a SIGCHLD handler or SIG_IGN may reap before we do."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._exitcode: int | None = None

    def poll(self) -> int | None:
        """Any thread may call this, so it leaves the reaping to wait()."""
        return self._exit_status(os.WNOHANG | os.WNOWAIT)

    def wait(self) -> int:
        self._exitcode = self._exit_status(0)
        assert self._exitcode is not None
        return self._exitcode

    def _exit_status(self, options: int) -> int | None:
        if self._exitcode is not None:
            return self._exitcode
        try:
            end = os.waitid(os.P_PID, self.pid, os.WEXITED | options)
        except ChildProcessError:
            self._exitcode = UNKNOWN_EXIT_CODE
            return self._exitcode
        return end and (end.si_status if end.si_code == os.CLD_EXITED else -end.si_status)


def describe_exit(exitcode: int) -> str:
    if exitcode == UNKNOWN_EXIT_CODE:
        return f"exited with code {exitcode}, or was reaped by other code in this program"
    if exitcode >= 0:
        return f"exited with code {exitcode}"
    try:
        return f"was killed by {signal.Signals(-exitcode).name}"
    except ValueError:
        return f"was killed by signal {-exitcode}"
