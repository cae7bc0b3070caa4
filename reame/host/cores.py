"""The CPUs that this process may use."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reame.host.cgroups import cpu_quota, read_text


@dataclass(frozen=True, kw_only=True)
class Cores:
    cpus: frozenset[int]
    """Those in the process's affinity."""
    physical: int
    quota: float
    nodes: tuple[frozenset[int], ...]
    """The CPUs, by NUMA node."""

    @classmethod
    def find(cls, root: Path = Path("/"), among: Collection[int] = ()) -> "Cores":
        cpus = among or _affinity()
        folders = {cpu: root / f"sys/devices/system/cpu/cpu{cpu}" for cpu in sorted(cpus)}
        nodes: dict[str, set[int]] = {}
        for cpu, folder in folders.items():
            nodes.setdefault(next((node.name for node in folder.glob("node*")), ""), set()).add(cpu)
        siblings = {
            read_text(folder / "topology/thread_siblings_list") or cpu for cpu, folder in folders.items()
        }
        return cls(
            cpus=frozenset(cpus),
            physical=len(siblings),
            quota=cpu_quota(root),
            nodes=tuple(map(frozenset, nodes.values())),
        )

    @property
    def most(self) -> int:
        """Threads wait for one another after every operation, so a single one too many slows them all."""
        return max(1, int(min(len(self.cpus), self.quota)))

    @property
    def usual(self) -> int:
        """Siblings share a core's multipliers, so they are worth a thread only where that was measured."""
        return min(self.physical, self.most)

    def __str__(self) -> str:
        quota = f", a quota of {self.quota:g}" if self.quota < len(self.cpus) else ""
        return f"{len(self.cpus)} CPUs on {self.physical} physical cores{quota}"


def usable_cores() -> int:
    return Cores.find().usual


@contextmanager
def confined_to(cpus: Collection[int]) -> Iterator[None]:
    """Keeps this thread to `cpus` for a while, and for good the threads that it starts meanwhile."""
    if set(cpus) == set(before := _affinity()):
        yield
        return
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _affinity() -> Collection[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
