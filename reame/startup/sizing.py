"""Fits the context and the caches to the memory and the disk that are free."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reame.config import Settings
from reame.errors import StorageError
from reame.host.cores import Cores
from reame.host.ram import GIB, MIB, Ram, size
from reame.memory.maintenance import Maintenance
from reame.startup.needs import MemoryNeeds


class _Step(NamedTuple):
    context_length: int
    parallel: int = 4


# Taken only where their KV costs little: this much at most, and a quarter of what is spare.
_ROOMY = (_Step(32768), _Step(16384))
_ROOMY_BYTES = GIB
_USUAL = _Step(8192)
_TIGHT = (_Step(4096), _Step(2048, 2), _Step(1024, 1), _Step(512, 1))
# q4_0 is never chosen unasked, since it spoils the answers of small models.
_KV_TYPES = ("f16", "q8_0")
_REDUCIBLE = ("context_length", "kv_cache_type", "parallel")
# A text is embedded in one pass, whose memory grows with the longest that is allowed.
_EMBEDDING_CONTEXT = 2048
_MANY_CORES = 8
_HEADROOM = 0.9  # Of what is free, since the system and other programs will want some.

KEPT = "kept from the first start, so that answers do not change"

_MOST_RAM_CACHE = GIB
_USUAL_DISK_CACHE, _MOST_DISK_CACHE = 4 * GIB, 16 * GIB


@dataclass(frozen=True)
class Sizing:
    settings: Settings
    reasons: dict[str, str]
    """For each setting that was chosen."""
    reduced: list[str]
    """The names of those that are lower than usual, for lack of memory."""


def fit(settings: Settings, needs: MemoryNeeds, ram: Ram, cores: Cores, kept_kv: str | None = None) -> Sizing:
    """Chooses what `settings` and `kept_kv` leave open. If nothing fits, it takes the least."""
    typed = [_fill(settings, {"kv_cache_type": each}) for each in _kv_types(settings, needs, kept_kv)]
    usual = _take(_USUAL, typed[0], needs, cores)
    room, spare = _HEADROOM * ram.free, ram.free - needs.resident(usual) + needs.kv(usual)
    roomy = (_take(step, typed[0], needs, cores) for step in _ROOMY)
    cheap = [each for each in roomy if needs.kv(each) <= min(_ROOMY_BYTES, spare / 4)]
    tight = [_take(step, each, needs, cores) for each in typed for step in _TIGHT]
    fitting = [each for each in (*cheap, usual) if needs.resident(each) <= room]
    # Paging and swap only slow a request down. Less than the first tight step would refuse or change it.
    fitting += [each for each in tight if needs.total(each) <= room + ram.swap]
    chosen = (fitting or tight[-1:])[0]

    left = max(0, ram.free - needs.resident(chosen))
    is_whole = chosen.context_length == needs.models[0].trained_context
    reasons = {
        "context_length": "the model's own limit" if is_whole else "more would cost much memory",
        "kv_cache_type": KEPT if chosen.kv_cache_type == kept_kv else "the most exact",
        "parallel": f"enough to fill a pass on {cores.usual} cores",
        "ram_cache_mb": f"an eighth of the {size(left)} that is left, up to {size(_MOST_RAM_CACHE)}",
    }
    reduced = [
        name for name in _REDUCIBLE if chosen in tight and getattr(chosen, name) != getattr(usual, name)
    ]
    reasons |= dict.fromkeys(reduced, f"all that fits in {size(ram.free)}")
    reasons["context_length"] += f", at {size(needs.kv(chosen))} of KV"
    budgets = {"ram_cache_mb": min(_MOST_RAM_CACHE, left // 8) // MIB}
    if "cache_mb" in settings.unset:
        budgets["cache_mb"], reasons["cache_mb"] = disk_budget(Maintenance.of(settings.cache_directory))
    return Sizing(
        _fill(chosen, budgets), {name: reasons[name] for name in reasons.keys() & settings.unset}, reduced
    )


def disk_budget(maintenance: Maintenance) -> tuple[int, str]:
    """In MiB, and why. What the cache holds counts as free, or the budget would shrink as it filled."""
    folder = maintenance.cache_directory
    try:
        room = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    except OSError:
        return _USUAL_DISK_CACHE // MIB, "the free disk is unknown"
    with suppress(StorageError):
        room += sum(totals.bytes for totals in maintenance.contents()[0].values())
    budget = min(room // 2, max(_USUAL_DISK_CACHE, room // 4), _MOST_DISK_CACHE)
    return max(1, budget // MIB), f"a share of the {size(room)} that the disk has for it"


def _kv_types(settings: Settings, needs: MemoryNeeds, kept: str | None) -> tuple[str, ...]:
    """In order. Each gives other answers, so there is a choice only if it can be kept on the disk."""
    if not needs.quantizes_kv:
        return _KV_TYPES[:1]
    if kept:
        return (kept,)
    return _KV_TYPES if settings.cache_mb else _KV_TYPES[:1]


def _take(step: _Step, settings: Settings, needs: MemoryNeeds, cores: Cores) -> Settings:
    model = needs.models[0]
    longest = min(model.trained_context, _EMBEDDING_CONTEXT) if model.embeds else model.trained_context
    step = step._replace(context_length=min(step.context_length, longest))
    if step.parallel == _USUAL.parallel and cores.usual >= _MANY_CORES:
        step = step._replace(parallel=2 * step.parallel)
    return _fill(settings, step._asdict())


def _fill(settings: Settings, values: dict[str, Any]) -> Settings:
    return replace(settings, **{name: value for name, value in values.items() if name in settings.unset})
