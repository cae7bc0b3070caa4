"""Measure what the cache saves and what it costs. Each measure starts from an empty REAME_HOME."""

import argparse
import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import psutil

import reame.models
from benchmarks import contenders
from benchmarks.report import spread
from benchmarks.server import serving
from benchmarks.texts import documents, tickets, writing
from benchmarks.workloads import scripts
from reame import Engine, _native
from reame.config.home import home
from reame.memory.cache import Cache
from reame.memory.kv.blocks import Block

PAIRS = 10
JOB_ROWS, FLOOD_REQUESTS = 1000, 300
Row = tuple[str, str]


def replay(model: Path) -> Iterator[Row]:
    """Extractions over HTTP, each sent twice. The first of each already has its prefix cached."""
    contender = replace(contenders.reame(), command=(*contenders.reame().command, "--replay"))
    first, *prompts = (prompt for leg in next(scripts("extraction", seed=0)) for prompt in leg.prompts)
    with serving(contender, model, home().parent) as server:
        server.ask(first)
        pairs = [(server.ask(prompt).seconds, server.ask(prompt).seconds) for prompt in prompts]
    yield "An extraction, computed, ms", spread([1000 * computed for computed, _ in pairs])
    yield "The same, replayed, ms", spread([1000 * replayed for _, replayed in pairs])
    yield "Computed / replayed", spread([computed / replayed for computed, replayed in pairs])


def overhead(model: Path) -> Iterator[Row]:
    """The same request with and without the cache. A salt of its own leaves it nothing to reuse."""
    rng = random.Random(0)
    kinds: dict[str, Callable[[], tuple[str, int]]] = {
        "a 1,000-token document": lambda: (f"{documents.document(rng).text}\n\nSummarise this.", 16),
        "fresh prose": lambda: (writing.fresh_prose(rng), 64),
    }
    with Engine(model) as engine:
        engine.complete("Count up from 1.", max_tokens=8)
        for kind, draw in kinds.items():
            answered, written = [], []
            for pair in range(PAIRS):
                text, max_tokens = draw()
                times = {
                    cached: _answer_and_write(engine, text, max_tokens, cached, salt=f"{kind} {pair}")
                    for cached in (pair % 2 == 0, pair % 2 == 1)
                }
                answered.append(100 * (times[True][0] / times[False][0] - 1))
                written.append(100 * (times[True][1] / times[False][1] - 1))
            yield f"Cost on {kind}, until the answer, %", spread(answered)
            yield f"Cost on {kind}, until it is on disk, %", spread(written)


def _answer_and_write(
    engine: Engine, text: str, max_tokens: int, cached: bool, salt: str
) -> tuple[float, float]:
    start = time.perf_counter()
    messages = [{"role": "user", "content": text}]
    engine.chat(messages, temperature=0, max_tokens=max_tokens, cache_prompt=cached, cache_salt=salt)
    answered = time.perf_counter()
    engine._runtime.memory.tiers.writer.flush()
    return answered - start, time.perf_counter() - start


def job(model: Path) -> Iterator[Row]:
    """All that `reame batch` writes to label a sheet: the cache, the answers and the output. Linux only."""
    rng, folder = random.Random(0), home().parent
    with (folder / "in.csv").open("w", newline="") as sheet:
        csv.writer(sheet).writerows([["text"], *([tickets.short_ticket(rng)] for _ in range(JOB_ROWS))])
    command = [sys.executable, "-m", "reame", "batch", str(model), "in.csv", "-o", "out.csv"]
    command += [
        "--system",
        tickets.CLASSIFICATION_RULES,
        "--prompt",
        "{text}",
        "--labels",
        ",".join(tickets.LABELS),
    ]
    before = _bytes_written()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    yield f"Written by a job of {JOB_ROWS:,} short rows, MB", f"{(_bytes_written() - before) / 1e6:.1f}"
    yield "Left in its REAME_HOME, MB", f"{_bytes_in(home()) / 1e6:.1f}"


def flood(model: Path) -> Iterator[Row]:
    """Requests that share their rules, and whose own text never comes again. Linux only."""
    rng, before = random.Random(0), _bytes_written()
    with Engine(model) as engine:
        for _ in range(FLOOD_REQUESTS):
            message = {"role": "user", "content": tickets.short_ticket(rng)}
            engine.chat([message], system=tickets.CLASSIFICATION_RULES, temperature=0, max_tokens=1)
    yield f"Written by {FLOOD_REQUESTS} short requests, MB", f"{(_bytes_written() - before) / 1e6:.1f}"


def _bytes_written() -> int:
    """By this process and the children that it has waited for, even what never left the page cache."""
    return int(psutil.Process().io_counters().write_chars)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def scale(model: Path) -> Iterator[Row]:
    """A cache that holds one document, against one that holds 100,000 other blocks as well."""
    text = documents.document(random.Random(0)).text
    folders = {"few": home() / "few", "100,000": home() / "many"}
    for folder in folders.values():
        with Engine(model, cache_directory=folder) as engine:
            engine.warm(text)
            origin = engine._runtime.memory.identity.origin("default")
    # Small blocks, so that they fit the disk; the index and the folders are as full as with real ones.
    # They are all siblings of the document's first block, which is the hardest case for a look-up.
    rng, data = random.Random(1), _native.Blob.from_planes(bytes(64))
    store = Cache(folders["100,000"], 1 << 32)
    for _ in range(100_000):
        store.blocks.put(Block(origin.root, 0, rng.choices(range(40_000), k=64)), data, origin, hit=False)
    store.close()

    starts: dict[str, list[float]] = {name: [] for name in folders}
    lookups: dict[str, list[float]] = {name: [] for name in folders}
    for pair in range(PAIRS):
        for name in sorted(folders, reverse=pair % 2 == 0):
            start = time.perf_counter()
            with Engine(model, cache_directory=folders[name]) as engine:
                starts[name].append(time.perf_counter() - start)
                engine.warm(text)  # From here on it is resident, and a repeat is all look-up.
                lookups[name].append(statistics.median(_milliseconds(engine.warm, text) for _ in range(21)))
    for name in folders:
        yield f"Start-up with {name} blocks, s", spread(starts[name])
    for name in folders:
        yield f"Look-up of 1,000 tokens among {name} blocks, ms", spread(lookups[name])


def _milliseconds(work: Callable[[str], object], text: str) -> float:
    start = time.perf_counter()
    work(text)
    return 1000 * (time.perf_counter() - start)


MEASURES = {measure.__name__: measure for measure in (replay, overhead, job, flood, scale)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    parser.add_argument("--measure", action="append", choices=MEASURES, help="repeatable; default: all")
    options = parser.parse_args()
    try:
        model = reame.models.resolve(options.model, progress=True).path
    except reame.ReameError as error:
        parser.error(str(error))

    print("| Measure | Median (min-max) |\n|---|---|")
    for name in options.measure or MEASURES:
        with tempfile.TemporaryDirectory(prefix="reame-memory-") as folder:
            os.environ["REAME_HOME"] = str(Path(folder, "home"))
            for measure, figure in MEASURES[name](model):
                print(f"| {measure} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
