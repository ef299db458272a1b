"""How many cores this process can keep busy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Rounded down: threads that spin past a quota are all stopped for the rest of its period.
    return max(1, int(min([cores, *cpu_quotas(Path("/"))])))


@cache
def cpu_quotas(root: Path) -> list[float]:
    """Return the limits, in cores, that Linux's control groups put on this process, as containers do."""
    quotas = []
    for files in _quota_files(root):
        with suppress(OSError):
            quota, period = " ".join(file.read_text() for file in files).split()
            if quota.isdecimal():  # No limit is "max" or "-1".
                quotas.append(int(quota) / int(period))
    return quotas


def _quota_files(root: Path) -> Iterator[list[Path]]:
    """A group is bound by its ancestors too, and a container may see its own group at the top."""
    membership, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in os.fsdecode(membership.read_bytes()).splitlines() if os.access(membership, os.R_OK) else ():
        _, controllers, name = line.split(":", 2)
        own = PurePosixPath(name.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:  # Version 2.
                yield [mount / group / "cpu.max"]
            elif "cpu" in controllers.split(","):
                yield [mount / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
