"""Times a node on a document from a store that `reame arca` starts, from its own disk, and from neither.

python -m benchmarks.fleet MODEL.gguf
"""

import argparse
import itertools
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import reame
from benchmarks.passes import existing_file, positive
from benchmarks.report import spread
from benchmarks.texts import documents, tickets
from tests.support.stores import Store, running_store

ANSWER_TOKENS, STORY_TOKENS = 8, 32
STORE, DISK, COLD = "store", "disk", "cold"
FIRST, WHOLE = "Seconds to the first token", "Seconds to the whole answer"


@contextmanager
def node(model: Path, store: Store | None, home: Path) -> Iterator[reame.Engine]:
    os.environ["REAME_HOME"] = str(home)
    with reame.Engine(model, arca=store and store.url, replay=False, context_length=4096) as engine:
        time.sleep(1.5)  # For it to read the archive's log.
        yield engine


def timed(engine: reame.Engine, text: str, **options: Any) -> tuple[float, reame.Reply]:
    start = time.perf_counter()
    reply = engine.chat([{"role": "user", "content": text}], temperature=0, **options)
    return time.perf_counter() - start, reply


def one_round(
    model: Path, store: Store, seed: int, places: list[str], homes: Path
) -> Iterator[tuple[str, float]]:
    """Node A reads a document and tells a story. A node that has just started is then asked about both."""
    rng = random.Random(seed)
    document = documents.document(rng).text
    story = f"Tell a story about this customer.\n\n{tickets.ticket(rng).text}"
    store.client.flushall()
    with node(model, store, homes / DISK) as engine:
        _, reply = timed(engine, f"{document}\n\nWhat is this about?", max_tokens=ANSWER_TOKENS)
        engine._runtime.memory.tiers.shared.writer.flush()
        stored = store.client.info()["used_memory_dataset"]
        timed(engine, story, max_tokens=STORY_TOKENS)
    yield "KiB in the store for each token", stored / 1024 / reply.usage.prompt_tokens

    texts = set()
    for place in places[:: 1 if seed % 2 else -1]:
        with node(model, store if place == STORE else None, homes / place) as engine:
            seconds, reply = timed(engine, f"{document}\n\nWho wrote this?", max_tokens=ANSWER_TOKENS)
            _, again = timed(engine, story, max_tokens=STORY_TOKENS)
        texts.add((reply.text, again.text))
        yield f"{WHOLE}, {place}", seconds
        yield f"{FIRST}, {place}", reply.timings.prompt_ms / 1000
        yield f"Prompt tokens that were computed, {place}", reply.timings.prompt_n
        yield (
            f"Share of the story that was drafted, {place}",
            again.timings.draft_n_accepted / len(again.tokens),
        )
    if len(texts) > 1:
        raise SystemExit("Sharing changed an answer.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=existing_file)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--no-cold", action="store_true", help="compare only the store and the disk")
    options = parser.parse_args()

    places = [STORE, DISK] if options.no_cold else [STORE, DISK, COLD]
    found: defaultdict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, running_store(Path(folder)) as store:
        for seed in range(options.rounds):
            with tempfile.TemporaryDirectory() as homes:
                for name, value in one_round(options.model, store, seed, places, Path(homes)):
                    found[name].append(value)
    print("| Node B | Median (least-most) |\n|---|---|")
    for name, values in sorted(found.items()):
        print(f"| {name} | {spread(values)} |")
    for measure, other in itertools.product((FIRST, WHOLE), places[1:]):
        pairs = zip(found[f"{measure}, {STORE}"], found[f"{measure}, {other}"], strict=True)
        print(f"| {measure}, {STORE} / {other} | {spread([ours / theirs for ours, theirs in pairs])} |")


if __name__ == "__main__":
    main()
