"""How many threads can really run at once."""

import math
import os
from pathlib import Path


def usable_cores(sysfs: Path = Path("/sys")) -> int:
    """The physical cores that this process may run on, within its container's CPU quota.

    Threads wait for one another after every operation, so a single one too many slows them all.
    """
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    cores = {
        _read(sysfs / f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in allowed
    }
    return max(1, int(min(len(cores), _quota(sysfs / "fs/cgroup"))))


def _quota(cgroup: Path) -> float:
    """The CPUs' worth of time that cgroup v2 or v1 grants."""
    v1 = f"{_read(cgroup / 'cpu/cpu.cfs_quota_us')} {_read(cgroup / 'cpu/cpu.cfs_period_us')}"
    match (_read(cgroup / "cpu.max") or v1).split():
        case [quota, period] if quota.isdigit() and period.isdigit():
            return int(quota) / int(period)
        case _:
            return math.inf


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
