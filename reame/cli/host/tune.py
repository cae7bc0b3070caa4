"""`reame tune`: the long form of the measurement that a first start makes."""

from typing import TYPE_CHECKING

from reame.cli import terminal
from reame.cli.flags import ConfigFile, Model, only_setting_flags, parse_flags
from reame.cli.loading import plan_for
from reame.config import load_settings
from reame.errors import ConfigError, ModelError

if TYPE_CHECKING:
    from reame.host.stopwatch import Speed

_ROUNDS = 3


@only_setting_flags("kernels", "kv_cache_type", "use_mmap", "huge_pages", "numa")
def tune(model: Model = None, *, config: ConfigFile = None, **flags: object) -> None:
    """Time MODEL on every likely number of threads, and on llama.cpp's own kernels. Save the best."""
    from reame import _native
    from reame.host.cores import confined_to
    from reame.host.neighbours import Meter
    from reame.host.tuning import Tuned
    from reame.startup.kernels import race

    plan = plan_for(load_settings({"model": model, **parse_flags(flags)}, config))
    plan.needs.refuse_if_too_large(plan.settings, plan.ram)
    if plan.needs.models[0].embeds:
        raise ModelError(f"{plan.model.name} is an embedding model, which has no decoding to tune.")
    tuning, used = plan.tuning, plan.settings.kernels
    is_open = used == "auto" or "kernels" in plan.settings.unset
    contenders: list[str] = ["auto", "stock"] if is_open and _native.instruction_set() else [used]
    terminal.note(f"Timing --kernels {' and '.join(contenders)}.")
    meter = Meter(plan.cores.cpus)
    with confined_to(plan.cores.cpus):
        speeds = race(plan, contenders, tuning.candidates(thorough=True), rounds=_ROUNDS)
    terminal.print_table(
        ["KERNELS", "THREADS", "DECODE, MS A PASS", "PREFILL, TOKENS/S"],
        [
            [kernels, str(count), f"{1000 * speed.decode:.1f}", f"{1 / speed.prefill:.0f}"]
            for kernels, by_count in speeds.items()
            for count, speed in by_count.items()
        ],
    )
    if not tuning.is_quiet(taken := meter.taken()):
        raise ConfigError(
            f"Nothing was saved: other programs took {taken:.1f} CPUs meanwhile. Try again later."
        )

    decode, prefill = tuning.best(speeds[used])
    gain = _compare(speeds["auto"], speeds["stock"]) if len(speeds) == 2 else None
    tuning.remember(Tuned(decode=decode, prefill=prefill, thorough=True, stock_gain=gain))
    print(f"\nSaved for {plan.model.name}. Threads: {decode} to decode, {prefill} to prefill.")


def _compare(ours: dict[int, "Speed"], stock: dict[int, "Speed"]) -> float:
    """Says which kernels are faster, each on its best threads. Returns stock's gain where that is largest."""
    print()
    gains = []
    for phase in ("decode", "prefill"):
        mine, theirs = (min(getattr(speed, phase) for speed in each.values()) for each in (ours, stock))
        gains.append(mine / theirs)
        if theirs < mine:
            print(f"To {phase}, --kernels stock would be faster here: {mine / theirs:.2f}x.")
        else:
            print(f"To {phase}, Reame's kernels are {theirs / mine:.2f}x as fast as llama.cpp's.")
    return float(max(gains))
