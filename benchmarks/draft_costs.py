"""Shows how many tokens the controller learns to draft on a model, given drafts of a known quality.

python -m benchmarks.draft_costs MODEL.gguf
"""

import argparse
import random
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import reame
from benchmarks.passes import existing_file, positive

DRAFT_TOKENS = 12
ANSWER_TOKENS = 64


class Oracle:
    """Knows the answer, and gets each of its tokens right with the same chance."""

    def __init__(self, accuracy: float) -> None:
        self._accuracy = accuracy
        self._random = random.Random(0)
        self.text: Sequence[int] = ()

    def __call__(self, tokens: NDArray[np.int32]) -> list[int]:
        coming = self.text[len(tokens) : len(tokens) + DRAFT_TOKENS]
        return [token if self._random.random() < self._accuracy else token ^ 1 for token in coming]


def measure(model: Path, accuracy: float, rounds: int) -> tuple[float, float]:
    """The tokens drafted for a pass, and the speed against no drafts, once the first half has taught it."""
    oracle, widths, gains = Oracle(accuracy), [], []
    settings = {"context_length": 512, "cache_mb": 0, "replay": False, "threads": 2}
    with (
        reame.Engine(model, speculation="off", **settings) as plain,
        reame.Engine(model, speculation_mode="lookup", draft_sources=[oracle], **settings) as drafting,
    ):
        for seed in range(rounds):
            prompt = random.Random(seed).sample(range(300, 30000), 8)
            # So hot that the answer repeats nothing, which leaves the oracle as the only source.
            options = {"max_tokens": ANSWER_TOKENS, "temperature": 50, "seed": seed, "ignore_eos": True}
            known = plain.complete(prompt, **options)
            oracle.text = [*prompt, *known.tokens]
            reply = drafting.complete(prompt, **options)
            if reply.tokens != known.tokens:
                raise SystemExit("Drafting changed an answer.")
            timings = reply.timings
            widths.append(timings.draft_n / (timings.predicted_n - timings.draft_n_accepted))
            gains.append(known.timings.predicted_ms / timings.predicted_ms)
    return statistics.mean(widths[rounds // 2 :]), statistics.median(gains[rounds // 2 :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=existing_file)
    parser.add_argument("--rounds", type=positive, default=8)
    options = parser.parse_args()

    print("| Drafted tokens that are right | Drafted for a pass | Speed against no drafts |\n|---|---|---|")
    for accuracy in (0.4, 0.8):
        width, gain = measure(options.model, accuracy, options.rounds)
        print(f"| {accuracy:.0%} | {width:.1f} | {gain:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
