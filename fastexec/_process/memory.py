"""How much memory a process has resident."""

import contextlib


def peak_memory(pid: int) -> int:
    """The most that it has had, in bytes. Where the kernel keeps no peak (gVisor), what it has."""
    sizes = _sizes(pid)
    return sizes.get(b"VmHWM") or sizes.get(b"VmRSS", 0)  # neither, once it has exited


def memory_passed_to_a_fork(pid: int) -> int:
    """What a fork of it has from the start. Mapped files are left to be faulted in again."""
    sizes = _sizes(pid)
    return sizes.get(b"RssAnon") or sizes.get(b"VmRSS", 0)


def _sizes(pid: int) -> dict[bytes, int]:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
        fields = [line.split() for line in status if line.startswith((b"VmHWM", b"VmRSS", b"RssA"))]
        return {name.rstrip(b":"): int(kilobytes) * 1024 for name, kilobytes, _ in fields}
    return {}
