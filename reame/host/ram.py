"""The memory that this process may still take."""

import os
from dataclasses import dataclass
from pathlib import Path

import psutil

from reame.host.cgroups import memory_limits

MIB = 1 << 20
GIB = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Ram:
    total: int
    free: int
    """With what the system would take back from its cache of files."""
    swap: int = 0
    """Free swap. None is counted on under a container's limit."""
    in_container: bool = False
    """Whether the figures are those of a container's limit, which is the tighter."""

    @classmethod
    def find(cls, root: Path = Path("/")) -> "Ram":
        limits = [cls(total=limit, free=left, in_container=True) for limit, left in memory_limits(root)]
        try:
            machine = psutil.virtual_memory()
            whole = cls(total=machine.total, free=machine.available, swap=psutil.swap_memory().free)
        except OSError:  # A sandbox may hide what is in use.
            total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            whole = cls(total=total, free=total)
        return min([whole, *limits], key=lambda ram: ram.free)

    def __str__(self) -> str:
        whole = "the container's " * self.in_container + size(self.total)
        return f"{size(self.free)} free of {whole}" + (
            f", and {size(self.swap)} of swap" if self.swap else ""
        )


def size(count: float) -> str:
    return f"{count / GIB:.1f} GiB" if count >= GIB else f"{count / MIB:.0f} MiB"
