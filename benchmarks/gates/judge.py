"""Judges a path by its time as a multiple of a reference's, which a slow or busy machine slows as much."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Work = Callable[[], object]

ROUNDS = 30
# Several calls, so that some find the caches warm, and yet too short for the machine's speed to drift.
TURN_SECONDS = 0.005
TURN_CALLS = 2
# The wait before each measurement. A later one is made only if all before it were over the limit.
PAUSES = (0, 1, 3, 10)
# How far a ratio may exceed this host's record. On a shared host, some drift by 1.6 times with no change.
TOLERANCE = 1.75


@dataclass(frozen=True)
class Verdict:
    ratio: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.ratio <= self.limit


@dataclass(frozen=True)
class Judge:
    # CPU time would overlook a path that has begun to wait for a lock or a disk.
    clock: Callable[[], float] = time.perf_counter
    sleep: Callable[[float], None] = time.sleep

    def verdict(self, path: Work, reference: Work, limit: float) -> Verdict:
        ratios = []
        for pause in PAUSES:
            self.sleep(pause)
            ratios.append(self.ratio(path, reference))
            if ratios[-1] <= limit:
                break
        return Verdict(min(ratios), limit)

    def ratio(self, path: Work, reference: Work) -> float:
        """Compares the fastest call of each, since noise only ever adds time."""
        rounds = [(self._turn(path), self._turn(reference)) for _ in range(ROUNDS)]
        return min(ours for ours, _ in rounds) / min(theirs for _, theirs in rounds)

    def _turn(self, work: Work) -> float:
        times: list[float] = []
        end = self.clock() + TURN_SECONDS
        while len(times) < TURN_CALLS or self.clock() < end:
            times.append(self._seconds(work))
        return min(times)

    def _seconds(self, work: Work) -> float:
        """Of one call, or the mean of several where the clock is too coarse for one."""
        start, calls, elapsed = self.clock(), 0, 0.0
        while elapsed == 0:
            work()
            calls, elapsed = calls + 1, self.clock() - start
        return elapsed / calls


class Record:
    """The ratios that this host has reached. They tighten the limits, which have to suit every CPU."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._ratios: dict[str, float] = json.loads(file.read_text()) if file.exists() else {}

    def tighten(self, gate: str, limit: float) -> float:
        return min(limit, TOLERANCE * self._ratios.get(gate, math.inf))

    def keep(self, gate: str, ratio: float) -> None:
        self._ratios[gate] = ratio
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.write_text(json.dumps(self._ratios, indent=2) + "\n")
