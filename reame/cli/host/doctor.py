"""`reame doctor`: the host, and what Reame would choose on it."""

from typing import TYPE_CHECKING

from reame.cli.flags import SERVER_ONLY, ConfigFile, Model, parse_flags, with_setting_flags
from reame.cli.loading import plan_for
from reame.cli.terminal import print_table
from reame.config import load_settings

if TYPE_CHECKING:
    from reame.host.paging import Paging
    from reame.startup.planning import LoadPlan

_BANDWIDTH_BYTES = 512 << 20
# A few come of starting, or of code that has not run before.
_PAGING_FAULTS_PER_SECOND = 10


@with_setting_flags(without=SERVER_ONLY)
def doctor(model: Model = None, *, config: ConfigFile = None, **flags: object) -> None:
    """Show the host, what Reame chooses on it and why, and what limits its speed. It loads no weights."""
    settings = load_settings({"model": model, **parse_flags(flags)}, config)
    plan = plan_for(settings) if settings.model else None
    bandwidth = _show_host()
    if plan is None:
        print("\nName a model to see its settings and speed: reame doctor smollm2-360m")
        return
    print()
    _show_settings(plan)
    print()
    _show_model(plan, bandwidth)
    plan.needs.refuse_if_too_large(plan.settings, plan.ram)


def _show_host() -> float:
    """Returns the memory's bandwidth."""
    from pathlib import Path

    from reame import _native
    from reame.host.bandwidth import read_bandwidth
    from reame.host.cgroups import read_text
    from reame.host.cores import Cores
    from reame.host.neighbours import Meter
    from reame.host.paging import running_engines
    from reame.host.ram import Ram
    from reame.host.tuning import cpu_name

    cores, ram = Cores.find(), Ram.find()
    meter = Meter(cores.cpus)
    bandwidth = read_bandwidth(cores.usual, min(_BANDWIDTH_BYTES, ram.free // 4))
    engines, kernels = running_engines(), _native.instruction_set()
    pages = read_text(Path("/sys/kernel/mm/transparent_hugepage/enabled")).partition("[")[2].partition("]")[0]
    rows = [
        ["CPU", cpu_name()],
        ["Cores", f"{cores}, in {len(cores.nodes)} NUMA node{'s' * (len(cores.nodes) > 1)}"],
        ["Neighbours", f"take {meter.taken():.1f} of those CPUs now"],
        [
            "Kernels",
            f"Reame's, for {kernels}" if kernels else "llama.cpp's: this CPU has neither AVX2 nor dotprod",
        ],
        ["Memory", str(ram)],
        ["Bandwidth", f"{bandwidth / 1e9:.1f} GB/s"],
        ["Huge pages", pages or "not offered"],
        *([f"Engine {engine.process}", _paging(engine)] for engine in engines),
    ]
    print_table(["HOST", ""], rows)
    if engines:
        print("\nWhat a running engine holds is not free, so it may have chosen more than a new one would.")
    return bandwidth


def _paging(engine: "Paging") -> str:
    from reame.host.ram import size

    troubles = [f"{size(engine.swapped_bytes)} is in SWAP (see --mlock)"] if engine.swapped_bytes else []
    if engine.faults_per_second >= _PAGING_FAULTS_PER_SECOND:
        troubles.append(f"it is PAGING, with {engine.faults_per_second:.0f} reads of the disk a second")
    return f"{size(engine.resident_bytes)} resident; {'; '.join(troubles) or 'neither swapped nor paging'}"


def _show_settings(plan: "LoadPlan") -> None:
    from reame.startup.sizing import KEPT

    settings, tuned = plan.settings, plan.tuning.recall()
    threads = plan.threads(tuned)
    reasons = plan.sizing.reasons | {
        "threads": threads.reason + "; the first start measures it" * plan.measures(tuned),
        "prefill_threads": "as threads" if settings.threads else threads.reason,
        "kernels": "Reame's, wherever they cover the CPU and the format",
        "use_mmap": "repacked weights are faster",
        "numa": "spread over the nodes" if plan.interleaves else "there is one node",
    }
    if plan.races_kernels():
        reasons["kernels"] = (
            "this CPU has AMX, so the first start times llama.cpp's too, and keeps the faster"
        )
    elif "kernels" in plan.choices.recall():
        reasons["kernels"] = f"the faster, {KEPT}"
    elif tuned and tuned.stock_gain:
        reasons["kernels"] = f"reame tune found llama.cpp's {tuned.stock_gain:.2f}x as fast"
    values = {"threads": threads.decode, "prefill_threads": threads.prefill}
    names = (*values, "context_length", "kv_cache_type", "parallel", "ram_cache_mb", "cache_mb")
    print_table(
        ["SETTING", "VALUE", "WHY"],
        [
            [
                name,
                str(values.get(name, getattr(settings, name))).lower(),
                reasons.get(name, "the default") if name in settings.unset else "set",
            ]
            for name in (*names, "kernels", "use_mmap", "use_mlock", "huge_pages", "numa")
        ],
    )


def _show_model(plan: "LoadPlan", bandwidth: float) -> None:
    from reame.host.ram import size
    from reame.startup.kernels import left_to_ggml

    model = plan.needs.models[0]
    resident, needed = plan.needs.resident(plan.settings), plan.needs.total(plan.settings)
    if resident <= plan.ram.free:
        fit = "it fits, and will be neither paged nor swapped"
    elif needed <= plan.ram.free:
        fit = "it will be PAGED in from its file on every pass"
    else:
        fit = "it will be SWAPPED" if needed <= plan.ram.free + plan.ram.swap else "it does NOT FIT"
    if share := left_to_ggml(plan):
        kernels = f"llama.cpp's for {share}, so the same request may NOT always give the same answer"
    else:
        kernels = "Reame's for all of the weights"
    passes = "short texts a second" if model.embeds else "tokens/s, and more with drafts"
    print_table(
        ["MODEL", plan.model.name],
        [
            ["Weights", f"{size(model.weight_bytes)}, of which a token reads {size(model.bytes_read)}"],
            ["Kernels", kernels],
            ["Memory", f"{size(resident)}: {fit}"],
            ["Speed", f"bandwidth allows {bandwidth / model.bytes_read:.1f} {passes}"],
        ],
    )
