"""What other programs, and other guests of the hypervisor, take of our CPUs."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Collection

import psutil

from reame.host.threads import own_thread

log = logging.getLogger("reame")

_TAKEN = ("user", "system", "irq", "softirq", "steal")
_SECONDS = 0.5
_AGREEING_READINGS = 3
# Each number of threads needs a pool of its own, so there are few.
_SHARES = (1, 0.75, 0.5, 0.25)


class Meter:
    def __init__(self, cpus: Collection[int]) -> None:
        self._cpus = cpus
        self._last = self._read()

    def taken(self) -> float:
        """How many CPUs' worth they took since the last call."""
        (before, then), self._last = self._last, self._read()
        after, now = self._last
        return max(0.0, (after - before) / (now - then))

    def _read(self) -> tuple[float, float]:
        try:
            times = psutil.cpu_times(percpu=True)
        except OSError:  # A sandbox may hide them.
            return 0.0, time.monotonic()
        # Programs that were made nice give way, unless we are one of them.
        kinds = (*_TAKEN, "nice") if os.nice(0) > 0 else _TAKEN
        # A container may show its CPUs alone, numbered from 0.
        ours = [times[cpu] for cpu in self._cpus] if max(self._cpus) < len(times) else times
        busy = sum(getattr(each, kind, 0.0) for each in ours for kind in kinds)
        return busy - time.process_time(), time.monotonic()


def backed_off(threads: int, free_cpus: float) -> int:
    """A thread that has its CPU for less than half of the time holds up the others by more than it adds."""
    steps = [max(1, int(threads * share)) for share in _SHARES]
    return next((count for count in steps if count <= free_cpus + 0.5), steps[-1])


class BackOff:
    """Tells `apply` how many of the `wanted` threads to run, whenever that changes."""

    def __init__(
        self, wanted: tuple[int, int], cpus: Collection[int], apply: Callable[[int, int], None]
    ) -> None:
        self._wanted = self._current = wanted
        self._cpus = cpus
        self._apply = apply
        self._verdicts: deque[tuple[int, int]] = deque(maxlen=_AGREEING_READINGS)
        self._stopped = threading.Event()
        self._thread = own_thread("reame-neighbours", self._watch)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def observe(self, taken: float) -> None:
        decode, prefill = (backed_off(count, len(self._cpus) - taken) for count in self._wanted)
        self._verdicts.append(verdict := (decode, prefill))
        if verdict != self._current and self._verdicts.count(verdict) == _AGREEING_READINGS:
            self._current = verdict
            self._apply(*verdict)
            log.info("Neighbours take %.1f CPUs. Threads: %d to decode, %d to prefill.", taken, *verdict)

    def _watch(self) -> None:
        meter = Meter(self._cpus)
        while not self._stopped.wait(_SECONDS):
            self.observe(meter.taken())
