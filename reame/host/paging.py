"""Whether the engines that run on this machine have their memory, or wait for the disk."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reame.host.cgroups import read_text

_LIBRARY = "/libreame-llama."
_SECONDS = 1.0
_MAJOR_FAULTS = 9  # The field of /proc/PID/stat, counted from the one after the program's name.


@dataclass(frozen=True, kw_only=True)
class Paging:
    process: int
    resident_bytes: int
    swapped_bytes: int
    faults_per_second: float
    """Those that had to read the disk."""


def running_engines(proc: Path = Path("/proc")) -> list[Paging]:
    """The other processes with Reame's engine loaded, of those that this user may see."""
    before = {folder: _major_faults(folder) for folder in _engines(proc)}
    if before:
        time.sleep(_SECONDS)
    return [
        Paging(
            process=int(folder.name),
            resident_bytes=_status_bytes(folder, "VmRSS"),
            swapped_bytes=_status_bytes(folder, "VmSwap"),
            faults_per_second=(_major_faults(folder) - faults) / _SECONDS,
        )
        for folder, faults in before.items()
        if folder.exists()
    ]


def _engines(proc: Path) -> Iterator[Path]:
    for folder in sorted(proc.glob("[0-9]*")):
        if int(folder.name) != os.getpid() and _LIBRARY in read_text(folder / "maps"):
            yield folder


def _major_faults(folder: Path) -> int:
    fields = read_text(folder / "stat").rpartition(")")[2].split()
    return int(fields[_MAJOR_FAULTS]) if fields else 0


def _status_bytes(folder: Path, name: str) -> int:
    lines = (line.split() for line in read_text(folder / "status").splitlines())
    return next((int(words[1]) << 10 for words in lines if words[:1] == [f"{name}:"]), 0)
