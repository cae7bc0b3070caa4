"""Reame's kernels against llama.cpp's: which are faster here, and which weights are left to llama.cpp's."""

import logging
from collections.abc import Collection, Sequence

from reame import _native
from reame.host.stopwatch import Speed, time_threads
from reame.models.local import blaming
from reame.startup.planning import LoadPlan

log = logging.getLogger("reame")

# Deep enough that attention has its share of a pass.
_DEPTH = 256
_CELLS = 512
_TURNS = 2
# A usual request, once its prefix is cached and its answer drafted.
_NEW_TOKENS, _PASSES = 200, 30
# Times scatter by about this much, and only Reame's kernels give the same answer every time.
_WORTH_A_CHANGE = 1.1


def race(
    plan: LoadPlan, contenders: Sequence[str], threads: Collection[int], *, rounds: int
) -> dict[str, dict[int, Speed]]:
    """The best times of each value of `kernels`. They take turns, one in memory at a time."""
    speeds: dict[str, dict[int, Speed]] = {kernels: {} for kernels in contenders}
    for _ in range(_TURNS):
        for kernels, best in speeds.items():
            for count, speed in _time(plan.with_kernels(kernels), threads, rounds).items():
                best[count] = speed.or_better(best.get(count, speed))
    return speeds


def faster_kernels(plan: LoadPlan) -> str:
    log.warning("This CPU has AMX, so the first start of %s times llama.cpp's kernels too.", plan.model.name)
    threads = plan.threads(None).prefill
    speeds = race(plan, ["auto", "stock"], [threads], rounds=2)
    ours, stock = (
        _NEW_TOKENS * each[threads].prefill + _PASSES * each[threads].decode for each in speeds.values()
    )
    return "stock" if stock * _WORTH_A_CHANGE < ours else "auto"


def left_to_ggml(plan: LoadPlan) -> str | None:
    """The share of the weights that llama.cpp's kernels multiply, and why. None if there is none."""
    settings, model = plan.settings, plan.needs.models[0]
    if not _native.instruction_set():
        return "all of the weights (this CPU has neither AVX2 nor dotprod)"
    if settings.kernels == "stock":
        why = (
            "they were faster here, and --kernels auto takes Reame's"
            if "kernels" in settings.unset
            else "--kernels stock"
        )
        return f"all of the weights ({why})"
    if settings.use_mmap:
        return "all of the weights (--mmap)"
    if not model.declined:
        return None
    share = sum(model.declined.values()) / model.matrix_bytes
    formats = ", ".join(name.upper() for name in model.declined)
    return f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of the weights (matrices in {formats})"


def _time(plan: LoadPlan, threads: Collection[int], rounds: int) -> dict[int, Speed]:
    weights = plan.read_weights(plan.model)
    with blaming(plan.model):
        backend = _native.LlamaBackend(
            weights, cells=_CELLS, threads=plan.cores.usual, kv_type=plan.settings.kv_cache_type
        )
        return time_threads(backend, threads, rounds=rounds, depth=_DEPTH)
