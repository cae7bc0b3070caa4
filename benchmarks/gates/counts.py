"""Judges a path by the instructions that it executes, which neither a CPU's speed nor its load can change."""

import json
import platform
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.gates.judge import Work
from reame import _testing

Count = Callable[[int], int | None]
"""The instructions of so many calls of a path. None where they cannot be counted."""

# Well under two, and well over what the C library's choice of routines for another CPU changes.
TOLERANCE = 1.4
TOOLCHAIN = f"{platform.machine()}, {_testing.COMPILER}, Python {sys.version_info[0]}.{sys.version_info[1]}"


def counting(path: Work, idle: Work = lambda: None) -> Count:
    """`idle` makes the same calls with nothing to do, and so shows what the bindings take."""

    def count(calls: int) -> int | None:
        ours, theirs = (_count_warm(work, calls) for work in (path, idle))
        return None if ours is None or theirs is None else ours - theirs

    return count


def _count_warm(work: Work, calls: int) -> int | None:
    for _ in range(10):  # The interpreter and the linker do more at first.
        work()
    count: int | None = _testing.count_instructions(lambda: [work() for _ in range(calls)])
    return count


class Counts:
    """What each path took when it was last recorded with this toolchain."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._all: dict[str, dict[str, int]] = json.loads(file.read_text()) if file.exists() else {}

    def get(self, gate: str) -> int | None:
        return self._all.get(TOOLCHAIN, {}).get(gate)

    def keep(self, gate: str, count: int) -> None:
        self._all.setdefault(TOOLCHAIN, {})[gate] = count
        self._file.write_text(json.dumps(self._all, indent=2, sort_keys=True) + "\n")
