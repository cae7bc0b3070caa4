"""How many threads run a model best here: measured once, and remembered."""

import hashlib
import json
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from reame import _native
from reame.config.home import home, private_directory
from reame.host.cgroups import read_text
from reame.host.cores import Cores
from reame.host.neighbours import Meter
from reame.host.stopwatch import Speed, time_threads

_VERSION = 1
# Times on a shared host scatter by about this much, so a smaller gain is no reason to leave the usual.
_WORTH_A_CHANGE = 1.1
# Beyond this many CPUs taken by others, a measurement describes the neighbours and not the host.
_QUIET_CPUS = 0.3


@dataclass(frozen=True, kw_only=True)
class Tuned:
    decode: int
    prefill: int
    thorough: bool = False
    """Whether `reame tune` measured it."""
    stock_gain: float | None = None
    """How many times as fast llama.cpp's kernels were as ours, if they were compared."""


class Tuning:
    """For one model on these CPUs. Any other model, CPU or limit has a file of its own."""

    def __init__(self, cores: Cores, parts: Iterable[Path], kernels: str) -> None:
        self.cores = cores
        subject = [cpu_name(), str(cores), _native.instruction_set(), sizes_of(parts), kernels]
        self._path = file_about("tuning", subject)

    def recall(self) -> Tuned | None:
        """A file that is damaged, or of another version, is as good as none."""
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            stored = json.loads(read_text(self._path))
            if stored.pop("version") == _VERSION:
                tuned = Tuned(**stored)
                counts = (tuned.decode, tuned.prefill)
                if all(type(count) is int and 1 <= count <= self.cores.most for count in counts):
                    return tuned if isinstance(tuned.stock_gain, float | None) else None
        return None

    def remember(self, tuned: Tuned) -> None:
        private_directory(self._path.parent)
        self._path.write_text(json.dumps({"version": _VERSION, **asdict(tuned)}) + "\n")

    def candidates(self, *, thorough: bool = False) -> list[int]:
        """Siblings may add to a core, and half of the cores may already draw all that memory can give."""
        usual, most = self.cores.usual, self.cores.most
        counts = {usual, most, usual // 2}
        if thorough:
            counts |= {usual - 1, usual * 3 // 4, usual // 4, (usual + most) // 2}
        return sorted(counts - {0})

    def best(self, speeds: Mapping[int, Speed]) -> tuple[int, int]:
        """To decode, and to prefill."""

        def fastest(times: Mapping[int, float]) -> int:
            return min(times, key=lambda count: times[count] * (count == self.cores.usual or _WORTH_A_CHANGE))

        return (
            fastest({count: speed.decode for count, speed in speeds.items()}),
            fastest({count: speed.prefill for count, speed in speeds.items()}),
        )

    def measure_briefly(self, backend: _native.LlamaBackend) -> Tuned | None:
        """None when the machine is too busy to tell."""
        meter = Meter(self.cores.cpus)
        decode, prefill = self.best(time_threads(backend, self.candidates(), rounds=1))
        if not self.is_quiet(meter.taken()):
            return None
        tuned = Tuned(decode=decode, prefill=prefill)
        with suppress(OSError):  # It is only measured again.
            self.remember(tuned)
        return tuned

    def is_quiet(self, taken: float) -> bool:
        """CPUs beyond a quota are there for others to take."""
        return taken <= len(self.cores.cpus) - self.cores.most + _QUIET_CPUS * max(1, self.cores.most / 4)


def file_about(folder: str, subject: object) -> Path:
    return home() / folder / f"{hashlib.sha256(json.dumps(subject).encode()).hexdigest()[:32]}.json"


def sizes_of(parts: Iterable[Path]) -> list[tuple[str, int]]:
    """They tell models apart without reading them."""
    return [(part.name, part.stat().st_size) for part in parts]


def cpu_name() -> str:
    lines = (line.partition(":") for line in read_text(Path("/proc/cpuinfo")).splitlines())
    names = (value.strip() for key, _, value in lines if key.strip() in ("model name", "CPU part"))
    return next(names, platform.machine())
