"""Times a node on what another node has computed, through a store that `reame arca` starts.

python -m benchmarks.fleet MODEL.gguf
"""

import argparse
import os
import random
import statistics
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

ANSWER_TOKENS = 8


@contextmanager
def node(model: Path, store: Store | None) -> Iterator[reame.Engine]:
    """A new one, with nothing in its own cache."""
    with (
        tempfile.TemporaryDirectory() as os.environ["REAME_HOME"],
        reame.Engine(model, arca=store and store.url, replay=False, context_length=4096) as engine,
    ):
        time.sleep(1.5)  # For it to read the archive's log.
        yield engine


def timed(engine: reame.Engine, text: str, **options: Any) -> tuple[float, reame.Reply]:
    start = time.perf_counter()
    reply = engine.chat([{"role": "user", "content": text}], temperature=0, **options)
    return time.perf_counter() - start, reply


def one_round(model: Path, store: Store, seed: int) -> Iterator[tuple[str, float]]:
    rng = random.Random(seed)
    document = documents.document(rng).text
    story = f"Tell a story about this customer.\n\n{tickets.ticket(rng).text}"
    store.client.flushall()
    with node(model, store) as engine:
        _, reply = timed(engine, f"{document}\n\nWhat is this about?", max_tokens=ANSWER_TOKENS)
    yield (
        "KiB in the store for each token",
        store.client.info()["used_memory_dataset"] / 1024 / reply.usage.prompt_tokens,
    )
    with node(model, store) as engine:
        timed(engine, story, max_tokens=64)

    texts = set()
    for name, its_store in [("cold", None), ("shared", store)][:: 1 if seed % 2 else -1]:
        with node(model, its_store) as engine:
            seconds, reply = timed(engine, f"{document}\n\nWho wrote this?", max_tokens=ANSWER_TOKENS)
            _, again = timed(engine, story, max_tokens=64)
        texts.add((reply.text, again.text))
        yield f"Seconds for another question on A's document, {name}", seconds
        yield f"Of which until the first token, {name}", reply.timings.prompt_ms / 1000
        yield f"Its prompt's tokens that were computed, {name}", reply.timings.prompt_n
        yield (
            f"Share of A's answer that was drafted, {name}",
            again.timings.draft_n_accepted / len(again.tokens),
        )
    if len(texts) > 1:
        raise SystemExit("Sharing changed an answer.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=existing_file)
    parser.add_argument("--rounds", type=positive, default=5)
    options = parser.parse_args()

    found: defaultdict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, running_store(Path(folder)) as store:
        for seed in range(options.rounds):
            for name, value in one_round(options.model, store, seed):
                found[name].append(value)
    print("| Node B | Median (least-most) |\n|---|---|")
    for name, values in sorted(found.items()):
        print(f"| {name} | {spread(values)} |")
    cold, shared = (statistics.median(v) for name, v in sorted(found.items()) if name.startswith("Seconds"))
    print(f"\nShared is {cold / shared:.1f}x as fast as cold.")


if __name__ == "__main__":
    main()
