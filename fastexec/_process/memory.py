"""How much memory a process has resident."""

import os
import re

# gVisor has only VmRSS. Linux lists VmHWM, the peak, before it.
_PEAK = re.compile(rb"Vm(?:HWM|RSS):\s*(\d+)")
_ANONYMOUS = (re.compile(rb"RssAnon:\s*(\d+)"), re.compile(rb"VmRSS:\s*(\d+)"))
_STATUS_SIZE = 8192


class MemoryGauge:
    """It keeps the process's status file open, since it is read after every task."""

    def __init__(self, pid: int, *, is_our_fork: bool) -> None:
        self._status = os.open(f"/proc/{pid}/status", os.O_RDONLY)
        self._inherited = _anonymous_memory() if is_our_fork else 0

    def peak(self) -> int:
        """The most that it has had beyond what it was forked with, in bytes. 0 once it is gone."""
        try:
            found = _PEAK.search(_read(self._status))
        except ProcessLookupError:
            return 0
        return int(found[1]) * 1024 - self._inherited if found else 0

    def close(self) -> None:
        os.close(self._status)


def _anonymous_memory() -> int:
    """The memory that a fork of this process starts with. It excludes mapped files."""
    with open("/proc/self/status", "rb") as file:
        status = file.read()
    return next(int(found[1]) * 1024 for each in _ANONYMOUS if (found := each.search(status)))


def _read(descriptor: int) -> bytes:
    return os.pread(descriptor, _STATUS_SIZE, 0)
