"""Times a model's passes."""

import math
import time
from collections.abc import Collection
from typing import NamedTuple

from reame import _native

# A token with a short draft, and a chunk of a prompt.
_DECODE_TOKENS = 3
_PREFILL_TOKENS = 32


class Speed(NamedTuple):
    decode: float
    """Seconds for a pass."""
    prefill: float
    """Seconds for a token."""

    def or_better(self, other: "Speed") -> "Speed":
        return Speed(*map(min, self, other))


def time_threads(
    backend: _native.LlamaBackend, counts: Collection[int], *, rounds: int, depth: int = 0
) -> dict[int, Speed]:
    """The best times of each number of threads, taken in turns after `depth` tokens of context.

    Nothing else may be using the backend. It is left empty, with the last of `counts`.
    """
    if not backend.limits.rewinds:
        depth = 0  # It could not return to any other.
    for begin in range(0, depth, _PREFILL_TOKENS):
        _run(backend, begin, min(_PREFILL_TOKENS, depth - begin), outputs=0)

    def seconds(tokens: int, outputs: int) -> float:
        start = time.perf_counter()
        _run(backend, depth, tokens, outputs)
        elapsed = time.perf_counter() - start
        backend.truncate(0, depth)
        return elapsed

    best = dict.fromkeys(counts, Speed(math.inf, math.inf))
    for _ in range(rounds):
        for count in counts:
            backend.set_threads(count, count)
            # The first pass of a kind starts the threads, builds its graph and touches its memory.
            decode = min(seconds(_DECODE_TOKENS, _DECODE_TOKENS) for _ in range(3))
            prefill = seconds(_PREFILL_TOKENS, 1) / _PREFILL_TOKENS
            best[count] = best[count].or_better(Speed(decode, prefill))
    backend.truncate(0, 0)
    return best


def time_prefill(backend: _native.Backend) -> float:
    """Seconds for a token, on the threads that it has. Nothing else may be using the backend."""
    count, start = min(_PREFILL_TOKENS, backend.limits.batch_tokens), time.perf_counter()
    _run(backend, 0, count, outputs=1)
    elapsed = time.perf_counter() - start
    backend.truncate(0, 0)
    return elapsed / count


def _run(backend: _native.Backend, begin: int, count: int, outputs: int) -> None:
    end = begin + count
    # Tokens from all over the vocabulary, since equal ones would all go to the same experts.
    backend.run(
        [(at * 7919 % backend.vocabulary_size, at, 0, at >= end - outputs) for at in range(begin, end)]
    )
