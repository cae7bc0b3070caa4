"""Check that time and memory grow no faster than the job, at ten times the prompt, archive and requests.

Each size starts from an empty REAME_HOME, and each engine has a new process, default settings and replay off.
Time outside the model is wall time less the reply's `timings`, which include restoring blocks. Linux only.
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import reame.models
from benchmarks import report
from benchmarks.divergence import sample_text
from benchmarks.passes import positive
from benchmarks.texts import tickets
from benchmarks.texts.phrases import fill
from benchmarks.workloads import Dealer, extractions
from reame import Engine, ReameError, Reply
from reame.memory.ownership import DEFAULT_TENANT
from reame.memory.text.archive import Passage
from reame.request.messages import MessageDict

FACTOR = 10
REPEATS = 5
CONTEXT_TOKENS = 16  # As much of a prompt's end as the engine archives with an answer.

Figures = dict[str, float]
Stage = Callable[[Path, int], Figures]
"""What one process does with a model, at a size."""


class Timed(NamedTuple):
    reply: Reply
    wall_ms: float

    @property
    def outside_ms(self) -> float:
        return self.wall_ms - self.reply.timings.prompt_ms - self.reply.timings.predicted_ms


def new_prompt(model: Path, tokens: int) -> Figures:
    with Engine(model) as engine:
        text = _long_text(engine, tokens)
        _warm_up(engine)
        before = _mib("VmRSS")
        cold, *known = (_ask(engine, text, max_tokens=1) for _ in range(1 + REPEATS))
        return {
            "Tokens": cold.reply.usage.prompt_tokens,
            **_times("Cold", [cold]),
            **_times("Known", known),
            "Resident memory gained, MiB": _mib("VmRSS") - before,
            "Peak memory, MiB": _mib("VmHWM"),
        }


def restored_prompt(model: Path, tokens: int) -> Figures:
    with Engine(model) as engine:
        _warm_up(engine)
        restored = _ask(engine, _long_text(engine, tokens), max_tokens=1)
        return {
            "After a restart, tokens restored": restored.reply.usage.cached_tokens,
            **_times("After a restart", [restored]),
            "After a restart, peak memory, MiB": _mib("VmHWM"),
        }


def fill_archive(model: Path, answers: int) -> Figures:
    """Stores what that many extractions would have left, without the hours that they would take."""
    rng, tokens = random.Random(0), 0
    with Engine(model) as engine:
        memory = engine._runtime.memory
        disk, origin = memory.tiers.disk, memory.identity.origin(DEFAULT_TENANT)
        assert disk is not None
        for _ in range(answers):
            ticket = tickets.ticket(rng)
            context = engine.tokenize([{"role": "user", "content": ticket.text}])[-CONTEXT_TOKENS:]
            answer = engine.tokenize(json.dumps(ticket.record), bos=False)
            disk.archive.add(origin, Passage(context, answer))
            tokens += len(answer)
        return {"Answers stored": disk.archive.totals().entries, "Tokens": tokens}


def use_archive(model: Path, _answers: int) -> Figures:
    """The first request is sent at once, while the archive is still being read in the background."""
    first, *later = (
        [{"role": role, "content": content} for role, content in prompt.messages]
        for prompt in extractions(Dealer("scaling", scale=1))(1 + REPEATS)
    )
    start = time.perf_counter()
    with Engine(model) as engine, ThreadPoolExecutor(1) as watcher:
        started = _ms_since(start)

        def until_read() -> float:
            engine._runtime.memory.tiers.writer.flush()
            return _ms_since(start) - started

        reading = watcher.submit(until_read)
        figures = {"Start-up, ms": started, **_times("First request", [_ask(engine, first, max_tokens=96)])}
        figures["Reading it in the background, ms"] = reading.result()
        figures |= _times("Later request", [_ask(engine, messages, max_tokens=96) for messages in later])
        return figures | {
            "Tokens accepted from it": engine.stats().drafts.get("archive", (0, 0))[1],
            "Resident memory, MiB": _mib("VmRSS"),
            "Peak memory, MiB": _mib("VmHWM"),
        }


def many_requests(model: Path, count: int) -> Figures:
    """One after another, since the timings of requests that share a pass overlap."""
    rng, walls, outsides = random.Random(0), [], []
    with Engine(model) as engine:
        _warm_up(engine)
        before = _mib("VmRSS")
        for number in range(count):
            text = fill(rng, "{person} of {city} asks about order {order}.", order=100_000 + number)
            timed = _ask(engine, text, max_tokens=2)
            walls.append(timed.wall_ms)
            outsides.append(timed.outside_ms)
        engine._runtime.memory.tiers.writer.flush()
        last = max(1, count // FACTOR)
        return {
            "Requests": count,
            "All, ms": sum(walls),
            "All, outside the model, ms": sum(outsides),
            "One of the last tenth, ms": statistics.median(walls[-last:]),
            "One of the last tenth, outside the model, ms": statistics.median(outsides[-last:]),
            "Resident memory gained, MiB": _mib("VmRSS") - before,
            "Held by the bounded RAM cache, MiB": engine.stats().ram_cache_bytes / 2**20,
            "Peak memory, MiB": _mib("VmHWM"),
        }


# The stages of a job share one REAME_HOME. The flag that is named beside them gives its size.
JOBS: dict[str, tuple[str, Sequence[Stage]]] = {
    "prompt": ("tokens", (new_prompt, restored_prompt)),
    "archive": ("answers", (fill_archive, use_archive)),
    "requests": ("requests", (many_requests,)),
}


def _long_text(engine: Engine, tokens: int) -> str:
    return engine.detokenize(engine.tokenize(sample_text(engine.tokenize, tokens, 0), bos=False)[:tokens])


def _warm_up(engine: Engine) -> None:
    """A process's first pass pays for its buffers, which would flatter the ratio."""
    _ask(engine, "Count up from 1.", max_tokens=8)


def _ask(engine: Engine, prompt: str | list[MessageDict], max_tokens: int) -> Timed:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    start = time.perf_counter()
    reply = engine.chat(messages, temperature=0, max_tokens=max_tokens)
    return Timed(reply, _ms_since(start))


def _times(name: str, requests: list[Timed]) -> Figures:
    return {
        f"{name}, ms": statistics.median(request.wall_ms for request in requests),
        f"{name}, outside the model, ms": statistics.median(request.outside_ms for request in requests),
    }


def _ms_since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)


def _mib(field: str) -> float:
    """Not getrusage, whose peak a process inherits from its parent."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def _isolate(home: str) -> None:
    for name in [name for name in os.environ if name.startswith("REAME_")]:
        del os.environ[name]
    os.environ.update(REAME_HOME=home, REAME_REPLAY="false")


def measure(stages: Sequence[Stage], model: Path, size: int) -> Figures:
    figures: Figures = {}
    with tempfile.TemporaryDirectory(prefix="reame-scaling-") as home:
        for stage in stages:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _isolate, (home,)) as process:
                figures |= process.submit(stage, model, size).result()
    return figures


def markdown(job: str, small: list[Figures], large: list[Figures]) -> str:
    """Each figure is the median of the rounds."""
    rows = [[job.capitalize(), "1x", f"{FACTOR}x", "Ratio"]]
    for name in small[0]:
        one, ten = (statistics.median(figures[name] for figures in rounds) for rounds in (small, large))
        cells = (f"{figure:,.{2 if abs(figure) < 100 and figure % 1 else 0}f}" for figure in (one, ten))
        rows.append([name, *cells, f"{ten / one:.2f}x" if one > 0 else ""])
    return report.table(rows)


def main(argv: list[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        model = reame.models.resolve(options.model, progress=True).path
        for job in options.job or JOBS:
            flag, stages = JOBS[job]
            small, large = [], []
            for _ in range(options.rounds):  # The large one first, since it is the one that may not fit.
                large.append(measure(stages, model, FACTOR * getattr(options, flag)))
                small.append(measure(stages, model, getattr(options, flag)))
            print(markdown(job, small, large), end="\n\n", flush=True)
    except ReameError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    add("--job", action="append", choices=JOBS, help="repeatable; default: all")
    add("--tokens", type=positive, default=800, metavar="N", help="in the 1x prompt (default: %(default)s)")
    add(
        "--answers", type=positive, default=2000, metavar="N", help="in the 1x archive (default: %(default)s)"
    )
    add("--requests", type=positive, default=100, metavar="N", help="at 1x (default: %(default)s)")
    add("--rounds", type=positive, default=1, metavar="N", help="report the median (default: %(default)s)")
    return parser


if __name__ == "__main__":
    sys.exit(main())
