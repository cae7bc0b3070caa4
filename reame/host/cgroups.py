"""The limits that a container or a service puts on this process, under cgroup v2 or v1."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# For v2, then v1: the files of the limit and of the use, and what the names in memory.stat start with.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_NO_LIMIT = 1 << 60  # v1 writes a huge number for none.


def read_text(path: Path) -> str:
    """Empty for a file that this system lacks."""
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def cpu_quota(root: Path) -> float:
    """How many CPUs' worth of time."""
    quotas = [math.inf]
    for group in _groups(root, "cpu"):
        v1 = f"{read_text(group / 'cpu.cfs_quota_us')} {read_text(group / 'cpu.cfs_period_us')}"
        match (read_text(group / "cpu.max") or v1).split():
            case [quota, period] if quota.isdigit() and period.isdigit():
                quotas.append(int(quota) / int(period))
    return min(quotas)


def memory_limits(root: Path) -> Iterator[tuple[int, int]]:
    """Each limit, and how many bytes are left under it. Cached files count as left, since they give way."""
    for group in _groups(root, "memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            limit, used = read_text(group / limit_file), read_text(group / use_file)
            if limit.isdigit() and used.isdigit() and int(limit) < _NO_LIMIT:
                counts = dict(line.split() for line in read_text(group / "memory.stat").splitlines())
                cached = sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
                yield int(limit), max(0, int(limit) - int(used) + cached)


def _groups(root: Path, controller: str) -> set[Path]:
    """This process's group and all above it, any of which may set a limit. Not all of them need exist."""
    mount = root / "sys/fs/cgroup"
    groups = {mount, mount / controller}
    for line in read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(name.lstrip("/"))
            groups |= {(mount / controller if controllers else mount) / each for each in (own, *own.parents)}
    return groups
