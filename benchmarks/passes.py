"""Times single passes on our kernels and on stock llama.cpp, in turns.

python -m benchmarks.passes MODEL.gguf
"""

import argparse
import random
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from reame import _native

CONTEXT = 1024
# A slot that holds the context, and one that is empty between passes.
FILLED, EMPTY = 0, 1


@dataclass(frozen=True)
class Case:
    name: str
    tokens: int
    context: int
    prefill: bool = False  # Only its last token needs logits; a pass that checks a draft needs all.


CASES = (
    Case("1 token, 1,024 of context", 1, CONTEXT),
    Case("8 tokens, 1,024 of context", 8, CONTEXT),
    Case("8 tokens, empty context", 8, 0),
    Case("Prefill of 512 tokens", 512, 0, prefill=True),
    Case("Prefill of 256 tokens, 1,024 of context", 256, CONTEXT, prefill=True),
)


class Contender:
    def __init__(self, path: Path, *, own_kernels: bool, threads: int, kv_type: str) -> None:
        model = _native.Model(str(path), own_kernels=own_kernels)
        self.numerics = model.numerics
        self._backend = _native.LlamaBackend(model, cells=2 * CONTEXT, threads=threads, kv_type=kv_type)
        self._random = random.Random(0)
        self._run(Case("context", CONTEXT, 0, prefill=True), FILLED)

    def milliseconds(self, case: Case) -> float:
        slot = FILLED if case.context else EMPTY
        start = time.perf_counter()
        self._run(case, slot)
        elapsed = time.perf_counter() - start
        self._backend.truncate(slot, case.context)
        return 1000 * elapsed

    def _run(self, case: Case, slot: int) -> None:
        end, vocabulary = case.context + case.tokens, self._backend.vocabulary_size
        entries = [
            (self._random.randrange(vocabulary), position, slot, not case.prefill or position == end - 1)
            for position in range(case.context, end)
        ]
        width = self._backend.limits.batch_tokens
        for first in range(0, len(entries), width):
            self._backend.run(entries[first : first + width])


def race(case: Case, ours: Contender, stock: Contender, rounds: int) -> tuple[list[float], list[float]]:
    times: dict[Contender, list[float]] = {ours: [], stock: []}
    for turn in range(rounds):
        for contender in (ours, stock) if turn % 2 else (stock, ours):
            time.sleep(0.05)  # The other contender's threads spin for a while after a pass.
            if not case.prefill:
                # Time a pass that follows its like, as in generation, so that its graph is built.
                contender.milliseconds(case)
            times[contender].append(contender.milliseconds(case))
    return times[ours], times[stock]


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.1f} ({min(times):.1f} to {max(times):.1f})"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=existing_file, help="a GGUF file, such as `reame pull` prints")
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--kv-type", choices=("f16", "q8_0", "q4_0"), default="f16")
    parser.add_argument("--rounds", type=positive, default=11, help="turns at each narrow pass")
    parser.add_argument("--prefill-rounds", type=positive, default=3)
    options = parser.parse_args()

    ours = Contender(options.model, own_kernels=True, threads=options.threads, kv_type=options.kv_type)
    stock = Contender(options.model, own_kernels=False, threads=options.threads, kv_type=options.kv_type)
    print(f"{options.model.name}, {options.threads} threads, {options.kv_type} KV, {ours.numerics}")
    print("Milliseconds: median (least to most).\n")
    print("| Pass | Reame | Stock | Ratio |\n|---|---|---|---|")
    for case in CASES:
        mine, theirs = race(case, ours, stock, options.prefill_rounds if case.prefill else options.rounds)
        ratio = statistics.median(theirs) / statistics.median(mine)
        print(f"| {case.name} | {summary(mine)} | {summary(theirs)} | {ratio:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
