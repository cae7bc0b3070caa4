"""Times `reame.Engine` beside llama-cpp-python, in one process and in turns.

pip install llama-cpp-python==0.3.38
python -m benchmarks.python_api MODEL.gguf
"""

import argparse
import math
import os
import random
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import reame
from benchmarks.passes import existing_file, positive
from benchmarks.report import spread
from benchmarks.texts import documents, tickets
from reame.host import usable_cores

CONTEXT = 2048
# Each gives a prompt, and how many tokens are to follow it.
Case = Callable[[random.Random], tuple[str, int]]
RULES = documents.document(random.Random(0)).text[:1500]
CASES: dict[str, Case] = {
    "A short prompt, one token": lambda rng: (f"{rng.random()}, said", 1),
    "A new prompt, one token": lambda rng: (f"{rng.random()} {documents.document(rng).text[:1000]}", 1),
    "Shared rules, then 32 tokens": lambda rng: (f"{RULES}\n\n{tickets.ticket(rng).text}\n\nSummary:", 32),
    "Fresh prose, 96 tokens": lambda rng: (f"In the year {rng.randrange(1200, 1900)}, a traveller", 96),
}


def python_seconds() -> float:
    """The CPU time of every Python thread, with the native calls that they make. The step loop is not one."""
    threads = (thread.ident for thread in threading.enumerate() if thread.ident)
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread)) for thread in threads)


def measure(stream: Callable[[str, int], Iterator[Any]], prompt: str, tokens: int) -> tuple[float, float]:
    """The seconds in all, and Python's share of the steps after the first."""
    time.sleep(0.3)  # Until the other's threads sleep, and its cache is written.
    start, marks = time.perf_counter(), []
    for _ in stream(prompt, tokens):
        marks.append((time.perf_counter(), python_seconds()))
    seconds = time.perf_counter() - start
    if tokens == 1:
        return seconds, math.nan
    # The last piece comes after the request's own accounting, which is no part of a step.
    (first, spent_first), (last, spent_last) = marks[0], marks[-2]
    return seconds, (spent_last - spent_first) / (last - first)


def race(engine: reame.Engine, peer: Any, rounds: int) -> None:
    endless = {peer.token_eos(): -100.0}

    def ours(prompt: str, tokens: int) -> Iterator[Any]:
        return iter(engine.stream(prompt, max_tokens=tokens, temperature=0, logit_bias=endless))

    def theirs(prompt: str, tokens: int) -> Iterator[Any]:
        return iter(peer(prompt, max_tokens=tokens, temperature=0, logit_bias=endless, stream=True))

    print("| Seconds | Reame | llama-cpp-python | Ratio | Of a step, in Python |\n|---|---|---|---|---|")
    for name, case in CASES.items():
        found: defaultdict[object, list[tuple[float, float]]] = defaultdict(list)
        for turn in range(rounds + 1):
            request = case(random.Random(f"{name} {turn}"))
            for contender in (ours, theirs) if turn % 2 else (theirs, ours):
                found[contender].append(measure(contender, *request))
        # The first turn computes what is shared.
        (mine, shares), (other, _) = (zip(*found[each][1:], strict=True) for each in (ours, theirs))
        ratio, share = statistics.median(other) / statistics.median(mine), statistics.median(shares)
        in_python = "" if math.isnan(share) else f"{share:.2%}"
        print(f"| {name} | {spread(mine)} | {spread(other)} | {ratio:.2f}x | {in_python} |", flush=True)


def unstreamed_share(engine: reame.Engine, turn: int) -> float:
    """Of a whole request, with its tokenising and its accounting."""
    prompt, tokens = CASES["Fresh prose, 96 tokens"](random.Random(turn))
    time.sleep(0.3)
    start, spent = time.perf_counter(), python_seconds()
    engine.complete(prompt, max_tokens=tokens, temperature=0, ignore_eos=True)
    return (python_seconds() - spent) / (time.perf_counter() - start)


def main() -> None:
    from llama_cpp import Llama

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=existing_file)
    parser.add_argument("--rounds", type=positive, default=5)
    options = parser.parse_args()

    threads = {"n_threads": usable_cores(), "n_threads_batch": usable_cores()}
    peer = Llama(str(options.model), n_ctx=CONTEXT, flash_attn=True, verbose=False, **threads)
    with (
        tempfile.TemporaryDirectory() as os.environ["REAME_HOME"],
        reame.Engine(options.model, context_length=CONTEXT, replay=False) as engine,
    ):
        race(engine, peer, options.rounds)
        share = statistics.median(unstreamed_share(engine, turn) for turn in range(options.rounds))
        print(f"\nUnstreamed, Python has {share:.2%} of a request for fresh prose.")


if __name__ == "__main__":
    main()
