"""Times threads that back off against threads that do not, beside programs that keep a CPU busy.

python -m benchmarks.neighbours MODEL.gguf
"""

import argparse
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import reame
from benchmarks.passes import existing_file, positive
from benchmarks.report import spread
from reame.host import usable_cores

SETTLING_SECONDS = 3


@contextmanager
def busy_loops(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
            )
        time.sleep(SETTLING_SECONDS)
        yield


def seconds(engine: reame.Engine, seed: int) -> float:
    """Of 64 new tokens, and an answer of 24 that is too random to draft."""
    prompt, start = random.Random(seed).sample(range(300, 30000), 64), time.perf_counter()
    engine.complete(prompt, max_tokens=24, temperature=50, seed=seed, ignore_eos=True, cache_prompt=False)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=existing_file)
    parser.add_argument("--rounds", type=positive, default=5)
    options = parser.parse_args()

    print("| Busy loops | Seconds, backing off | With `--threads` set | Ratio |\n|---|---|---|---|")
    with (
        reame.Engine(options.model, cache_mb=0) as yielding,
        reame.Engine(options.model, cache_mb=0, threads=usable_cores()) as fixed,
    ):
        for count in (0, 1, 2):
            with busy_loops(count):
                pairs = [(seconds(yielding, seed), seconds(fixed, seed)) for seed in range(options.rounds)]
            ours, other = zip(*pairs, strict=True)
            ratio = statistics.median(other) / statistics.median(ours)
            print(f"| {count} | {spread(ours)} | {spread(other)} | {ratio:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
