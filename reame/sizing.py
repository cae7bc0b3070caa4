"""Fits the context and the caches to the memory and the disk that are free."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from reame._native import Footprint
from reame.config import Settings
from reame.errors import ModelError, StorageError
from reame.host.cores import Cores
from reame.host.ram import GIB, MIB, Ram, size
from reame.memory.upkeep import Upkeep
from reame.models.catalog import CATALOG

# Python, the server, llama.cpp's graph and its buffers.
_BASE_BYTES = 160 * MIB
_BYTES_PER_VALUE = {"f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
# What the backend keeps beside the rows and slots of the running requests.
_DRAFT_LOGITS, _SPARE_STATES = 64, 9

# Contexts that are taken only where their KV costs little: this much at most, and a quarter of what is spare.
_ROOMY_CONTEXTS = (32768, 16384)
_ROOMY_BYTES = GIB
# The context, the KV type and how many requests run at once, from the best down. q4_0 is never chosen
# unasked, since it spoils the answers of small models.
_STEPS = (
    (8192, "f16", 4),
    (4096, "f16", 4),
    (4096, "q8_0", 2),
    (2048, "q8_0", 2),
    (1024, "q8_0", 1),
    (512, "q8_0", 1),
)
_STEP_SETTINGS = ("context_length", "kv_cache_type", "parallel")
_MANY_CORES = 8
_HEADROOM = 0.9  # Of what is free, since the system and other programs will want some.

_MOST_RAM_CACHE = GIB
_USUAL_DISK_CACHE, _MOST_DISK_CACHE = 4 * GIB, 16 * GIB


@dataclass(frozen=True)
class Sizing:
    settings: Settings
    reasons: dict[str, str]
    """For each setting that was chosen."""
    needed: int
    """Bytes of memory, without the RAM cache."""


@dataclass(frozen=True)
class Demand:
    """A model, and any that drafts for it."""

    name: str
    models: Sequence[Footprint]

    def weights(self, settings: Settings) -> int:
        """Mapped ones need no memory of their own: what does not fit is read again from the file."""
        return 0 if settings.use_mmap and not settings.use_mlock else sum(m.weight_bytes for m in self.models)

    def kv(self, settings: Settings) -> int:
        values = sum(model.kv_values for model in self.models) * (settings.context_length or 0)
        return int(values * _BYTES_PER_VALUE[settings.kv_cache_type])

    def total(self, settings: Settings) -> int:
        # A row of logits lies in the graph, and again in the context.
        logits = sum(2 * 4 * model.vocabulary for model in self.models) * (settings.parallel + _DRAFT_LOGITS)
        states = sum(model.state_bytes for model in self.models) * (2 * settings.parallel + _SPARE_STATES)
        return _BASE_BYTES + self.weights(settings) + self.kv(settings) + logits + states


def fit(settings: Settings, demand: Demand, ram: Ram, cores: Cores) -> Sizing:
    """Chooses what `settings` leave open. If nothing fits, it takes the least: see `refuse_if_too_large`."""
    # Mapped weights are slow unless the system has room to keep them.
    resident = replace(settings, use_mmap=False)
    spare = ram.free - demand.weights(resident) - _BASE_BYTES
    steps = [_take(step, settings, demand, cores) for step in _STEPS]
    roomy = (_take((tokens, *_STEPS[0][1:]), settings, demand, cores) for tokens in _ROOMY_CONTEXTS)
    ladder = [*(each for each in roomy if demand.kv(each) <= min(_ROOMY_BYTES, spare / 4)), *steps]
    chosen = next((each for each in ladder if demand.total(each) <= _HEADROOM * ram.free), ladder[-1])
    needed = demand.total(chosen)

    left = max(0, ram.free - demand.total(replace(chosen, use_mmap=False)))
    tight = f"all that fits in {size(ram.free)}"
    is_whole = chosen.context_length == demand.models[0].trained_context
    reasons = {
        "context_length": f"{size(demand.kv(chosen))} of KV: "
        + (
            "the model's own limit"
            if is_whole
            else tight
            if chosen in steps[1:]
            else "more would cost much memory"
        ),
        "kv_cache_type": "the most exact"
        if chosen.kv_cache_type == "f16"
        else f"f16 would not fit in {size(ram.free)}",
        "parallel": tight if chosen.parallel < _STEPS[0][2] else f"fills a pass on {cores.usual} cores",
        "ram_cache_mb": f"an eighth of the {size(left)} that is left, up to {size(_MOST_RAM_CACHE)}",
    }
    values: dict[str, Any] = {"ram_cache_mb": min(_MOST_RAM_CACHE, left // 8) // MIB}
    if "cache_mb" in settings.unset:
        values["cache_mb"], reasons["cache_mb"] = _disk_budget(Upkeep.of(settings.cache_directory))
    return Sizing(
        _fill(chosen, values), {name: reasons[name] for name in reasons.keys() & settings.unset}, needed
    )


def refuse_if_too_large(sizing: Sizing, demand: Demand, ram: Ram) -> None:
    settings, room = sizing.settings, ram.free + ram.swap
    if sizing.needed <= room:
        return
    weights, kv = demand.weights(settings), demand.kv(settings)
    advice = []
    if "context_length" not in settings.unset and sizing.needed - kv < room:
        advice.append("a smaller --ctx, or none")
    if smaller := _largest_model(min(room * _HEADROOM - 2 * _BASE_BYTES, weights * _HEADROOM)):
        advice.append(smaller)
    if sizing.needed - weights <= room:
        advice.append("--mmap, which is slow: it reads from the disk what does not fit")
    raise ModelError(
        f"{demand.name} needs {size(sizing.needed)} of memory, of which {size(weights)} is weights and "
        f"{size(kv)} is KV for {settings.context_length} tokens. There is {ram}."
        + (f" Try {'; or '.join(advice)}." if advice else "")
    )


def _largest_model(room: float) -> str | None:
    fitting = [(e.gigabytes, e.name) for e in CATALOG if e.gigabytes and e.gigabytes * 1e9 <= room]
    return "{1}, which is about {0} GB".format(*max(fitting)) if fitting else None


def _take(step: tuple[int, str, int], settings: Settings, demand: Demand, cores: Cores) -> Settings:
    tokens, kv_type, parallel = step
    if parallel == _STEPS[0][2] and cores.usual >= _MANY_CORES:
        parallel *= 2
    if not all(model.quantizes_kv for model in demand.models):
        kv_type = "f16"
    tokens = min(tokens, demand.models[0].trained_context)
    return _fill(settings, dict(zip(_STEP_SETTINGS, (tokens, kv_type, parallel), strict=True)))


def _fill(settings: Settings, values: dict[str, Any]) -> Settings:
    return replace(settings, **{name: value for name, value in values.items() if name in settings.unset})


def _disk_budget(upkeep: Upkeep) -> tuple[int, str]:
    """What the cache holds counts as free, or the budget would shrink as it filled."""
    folder = upkeep.cache_directory
    try:
        room = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    except OSError:
        return _USUAL_DISK_CACHE // MIB, "the free disk is unknown"
    with suppress(StorageError):
        room += sum(totals.bytes for totals in upkeep.contents()[0].values())
    budget = min(room // 2, max(_USUAL_DISK_CACHE, room // 4), _MOST_DISK_CACHE)
    return max(1, budget // MIB), f"a share of the {size(room)} that the disk has for it"
