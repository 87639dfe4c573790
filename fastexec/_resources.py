"""How many CPUs, and how much memory, this process may really use."""

import contextlib
import math
import os
from collections.abc import Iterator

_PROC = "/proc/self"
_CGROUPS = "/sys/fs/cgroup"


def usable_cpu_count(proc: str = _PROC, cgroups: str = _CGROUPS) -> int:
    """The CPUs in the affinity mask, or the tightest cgroup quota if that is less.

    `proc` and `cgroups` say where this process's /proc entry and the cgroups are mounted.
    """
    counts = [len(os.sched_getaffinity(0))]
    for folder in _groups_of("cpu", proc, cgroups):
        version_1 = _read(f"{folder}/cpu.cfs_quota_us") + _read(f"{folder}/cpu.cfs_period_us")
        match (version_1 or _read(f"{folder}/cpu.max")).split():
            case [quota, period] if quota.isdigit():  # unlimited is "max" or "-1"
                counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def usable_memory(proc: str = _PROC, cgroups: str = _CGROUPS) -> int:
    """The machine's memory in bytes, or the tightest cgroup limit if that is less.

    The arguments are usable_cpu_count()'s.
    """
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _groups_of("memory", proc, cgroups):
        limit = _read(f"{folder}/memory.limit_in_bytes") or _read(f"{folder}/memory.max")
        if limit.strip().isdigit():
            sizes.append(int(limit))
    return min(sizes)


def _groups_of(controller: str, proc: str, cgroups: str) -> Iterator[str]:
    """The folders of this process's groups and their ancestors, whose limits bind it too."""
    for membership in _read(f"{proc}/cgroup").splitlines():
        _, controllers, group = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = _mount_point(controller, cgroups) if controllers else cgroups
            parts = group.rstrip("/").split("/")  # a container sees its own group as the root
            yield from (mount + "/".join(parts[:depth]) for depth in range(1, len(parts) + 1))


def _mount_point(controller: str, cgroups: str) -> str:
    """Cgroup version 1 names a mount after some or all of its controllers, in any order."""
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(cgroups)):
            if controller in name.split(","):
                return f"{cgroups}/{name}"
    return cgroups


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
