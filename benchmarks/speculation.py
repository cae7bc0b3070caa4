"""Measure decode speed with speculation against without, in alternated pairs. Replay is off.

Both engines get the same request. Its prompt is warmed first, so that the time is that of the answer alone.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

import reame.models
from benchmarks.report import spread
from benchmarks.texts import writing
from benchmarks.workloads import Dealer, Prompt, extractions
from reame import Engine, _native


@dataclass(frozen=True)
class Workload:
    title: str
    deal: Callable[[Dealer, int], list[Prompt]]
    rehearsals: int = 0
    """Requests that only the speculating engine sees first, untimed."""
    repeated: bool = False
    empty_archive: bool = False
    drafter: str | None = None
    busy_core: bool = False


def _prose(dealer: Dealer, count: int) -> list[Prompt]:
    return dealer.deal(count, writing.fresh_prose, 48)


def _extractions(dealer: Dealer, count: int) -> list[Prompt]:
    return extractions(dealer)(count)


def _rewritings(dealer: Dealer, count: int) -> list[Prompt]:
    edits = iter(writing.EDITS * count)
    return dealer.deal(count, lambda rng: writing.rewriting(rng, next(edits)), 96)


def _corrections(dealer: Dealer, count: int) -> list[Prompt]:
    return dealer.deal(count, lambda rng: writing.rewriting(rng, writing.EDITS[0]), 96)


def _lists(dealer: Dealer, count: int) -> list[Prompt]:
    return dealer.deal(count, writing.short_list, 80)


WORKLOADS = {
    "repeat": Workload("A request seen before", _prose, repeated=True),
    "extraction": Workload("Extraction on new documents, warm archive", _extractions, rehearsals=8),
    "correcting": Workload("Rewriting: correcting a note", _corrections),
    "rewriting": Workload("Rewriting: correcting, changing the tone and rephrasing, in turn", _rewritings),
    "list": Workload("A fresh list of short items, empty archive", _lists, empty_archive=True),
    "prose": Workload("Fresh prose", _prose),
    "useless": Workload("Fresh prose, a useless draft model", _prose, drafter="useless"),
    "busy": Workload("Fresh prose, a busy loop on one core", _prose, busy_core=True),
    "drafted": Workload("Fresh prose, a draft model", _prose, drafter="given"),
}


def speed_ups(
    workload: Workload, speculating: Engine, plain: Engine, pairs: int, seed: int
) -> Iterator[float]:
    prompts = workload.deal(Dealer(f"{seed}/{workload.title}", 1), workload.rehearsals + pairs)
    for prompt in prompts[: workload.rehearsals]:
        _answer(speculating, prompt, workload.title)
    for pair, prompt in enumerate(prompts[workload.rehearsals :]):
        salt = f"{workload.title} {pair if workload.empty_archive else ''}"  # A salt has its own archive.
        if workload.repeated:
            _answer(speculating, prompt, salt)
        order = (speculating, plain) if pair % 2 else (plain, speculating)
        answers = {engine: _answer(engine, prompt, salt) for engine in order}
        if answers[speculating][0] != answers[plain][0]:
            raise SystemExit(f"Speculation changed an answer in: {workload.title}")
        yield answers[plain][1] / answers[speculating][1]


def _answer(engine: Engine, prompt: Prompt, salt: str) -> tuple[str, float]:
    messages = [{"role": role, "content": content} for role, content in prompt.messages]
    engine.warm(messages, cache_salt=salt)
    start = time.perf_counter()
    reply = engine.chat(messages, temperature=0, max_tokens=prompt.max_tokens, cache_salt=salt)
    return reply.text, time.perf_counter() - start


def _ruin(model: Path, copy: Path) -> Path:
    """A copy of a draft model that costs as much to run, and guesses at random."""
    copy.write_bytes(model.read_bytes())
    for tensor in gguf.GGUFReader(copy, "r+").tensors:
        if tensor.name == "output_norm.weight":
            tensor.data[...] = np.random.default_rng(0).normal(0, 1, tensor.data.shape)
    return copy


@contextmanager
def _busy_loop() -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-c", "import time\nwhile time.process_time() < 900: pass"]
    ) as loop:
        try:
            if hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(loop.pid, [max(os.sched_getaffinity(0))])
            yield
        finally:
            loop.kill()


def archive_figures(tokens: int = 10_000_000) -> Iterator[tuple[str, str]]:
    """On text that never repeats, which is the worst case for the trie's size. Linux only."""

    def resident() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    texts = (49_152 ** np.random.default_rng(0).random((tokens // 100, 100))).astype(np.int32) - 1
    before, start = resident(), time.perf_counter()
    archive = _native.ArchiveSource(4 * tokens)
    for text in texts:
        archive.add([], text.tolist())
    yield (
        f"An archive of {tokens:,} tokens: building its trie from tokens in RAM, s",
        f"{time.perf_counter() - start:.1f}",
    )
    yield "Its RAM, MiB", f"{(resident() - before) / 2**20:.0f}"

    drafts = []
    for row in random.Random(0).sample(range(len(texts)), 1000):
        context, start = texts[row, :40].tolist(), time.perf_counter()
        for _ in range(8):
            context.append(archive.guess(context).token)
        drafts.append(1e6 * (time.perf_counter() - start))
    yield "A draft of 8 tokens from it, microseconds", spread(drafts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speculation", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    parser.add_argument("--draft-model", default="smollm2-135m", metavar="MODEL")
    parser.add_argument("--workload", action="append", choices=[*WORKLOADS, "archive"], help="default: all")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        model, drafter = (
            reame.models.resolve(m, progress=True).path for m in (options.model, options.draft_model)
        )
    except reame.ReameError as error:
        parser.error(str(error))

    print("| Workload | Median (min-max) |\n|---|---|")
    with tempfile.TemporaryDirectory(prefix="reame-speculation-") as folder, ExitStack() as stack:
        os.environ["REAME_HOME"] = folder
        settings = {"replay": False, "cache_mb": 0, "context_length": 2048}
        plain = stack.enter_context(Engine(model, speculation="off", **settings))
        drafters = {None: None, "given": drafter, "useless": _ruin(drafter, Path(folder, "useless.gguf"))}
        for name in options.workload or [*WORKLOADS, "archive"]:
            if name == "archive":
                print("\n".join(f"| {measure} | {figure} |" for measure, figure in archive_figures()))
                continue
            workload = WORKLOADS[name]
            with (
                Engine(model, draft_model=drafters[workload.drafter], **settings) as engine,
                ExitStack() as load,
            ):
                if workload.busy_core:
                    load.enter_context(_busy_loop())
                ratios = list(speed_ups(workload, engine, plain, options.pairs, options.seed))
                counts = ", ".join(f"{s} {c.accepted}/{c.drafted}" for s, c in engine.stats().drafts.items())
            print(f"| {workload.title} | {spread(ratios)} |", flush=True)
            print(f"accepted/drafted: {counts}; pairs: {np.round(ratios, 2)}", file=sys.stderr)


if __name__ == "__main__":
    main()
