"""How many CPUs this process may really use."""

import contextlib
import math
import os
from collections.abc import Iterator


def usable_cpu_count(proc: str = "/proc/self", cgroups: str = "/sys/fs/cgroup") -> int:
    """The CPUs in the affinity mask, or the tightest cgroup quota if that is less."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *_quotas(proc, cgroups)])


def _quotas(proc: str, cgroups: str) -> Iterator[int]:
    for membership in _read(f"{proc}/cgroup").splitlines():
        _, controllers, group = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # A limit on any ancestor binds too, and a container sees its own group as the root.
        parts = group.rstrip("/").split("/")
        mount = _mount_point(cgroups, controllers)
        for depth in range(1, len(parts) + 1):
            folder = mount + "/".join(parts[:depth])
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            match " ".join(_read(f"{folder}/{name}") for name in names).split():
                case [quota, period] if quota.isdigit():  # unlimited is "max" or "-1"
                    yield math.ceil(int(quota) / int(period))


def _mount_point(cgroups: str, controllers: str) -> str:
    """Version 1 names it for its controllers, though not always all, nor in the order listed."""
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(cgroups)) if controllers else ():
            if "cpu" in name.split(","):
                return f"{cgroups}/{name}"
    return cgroups


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
