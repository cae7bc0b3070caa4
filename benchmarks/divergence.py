"""Measures how far a quantised model strays from its F16 original, on our kernels and on stock llama.cpp.

python -m benchmarks.divergence MODEL.gguf F16.gguf
"""

import argparse
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.passes import existing_file, positive
from benchmarks.texts import documents, tickets
from reame import _native

Rows = NDArray[np.float64]  # A row for each token, with a column for each word of the vocabulary.


def sample_text(encode: Callable[[str], list[int]], count: int, seed: int) -> str:
    """A seeded text of support tickets and reports, with at least `count` tokens."""
    rng, text = random.Random(seed), ""
    while len(encode(text)) < count:
        text += f"{tickets.ticket(rng).text}\n\n{documents.document(rng).text}\n\n"
    return text


def sample_tokens(model: _native.Model, count: int, seed: int) -> list[int]:
    encode = _native.Tokenizer(model).encode
    return encode(sample_text(encode, count, seed))[:count]


def log_probabilities(logits: NDArray[np.float32]) -> Rows:
    shifted: Rows = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def predictions_by_pass(model: _native.Model, tokens: list[int], threads: int) -> Iterator[Rows]:
    backend = _native.LlamaBackend(model, cells=len(tokens), threads=threads)
    entries = [(token, position, 0, True) for position, token in enumerate(tokens)]
    width = backend.limits.batch_logits
    for first in range(0, len(entries), width):
        yield log_probabilities(np.array(backend.run(entries[first : first + width])))


def predictions(model: _native.Model, tokens: list[int], threads: int) -> Rows:
    return np.concatenate(list(predictions_by_pass(model, tokens, threads)))


def mean_divergence(exact: Rows, found: Rows) -> float:
    """Kullback-Leibler, in nats a token."""
    return float((np.exp(exact) * (exact - found)).sum(axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=existing_file, help="the quantised GGUF")
    parser.add_argument("f16", type=existing_file, help="the same model in F16")
    parser.add_argument("--texts", type=positive, default=4)
    parser.add_argument("--tokens", type=positive, default=256, help="in each text")
    parser.add_argument("--threads", type=positive, default=2)
    options = parser.parse_args()

    def load(path: Path, *, own_kernels: bool) -> _native.Model:
        return _native.Model(str(path), own_kernels=own_kernels)

    original = load(options.f16, own_kernels=False)
    contenders = [load(options.model, own_kernels=True), load(options.model, own_kernels=False)]
    print(f"{options.model.name}, {contenders[0].numerics}")
    print(f"Mean KL divergence from F16, over texts of {options.tokens} tokens.\n")
    print("| Text | Reame | Stock | Ratio |\n|---|---|---|---|")

    def report(name: object, ours: float, stock: float) -> None:
        print(f"| {name} | {ours:.5f} | {stock:.5f} | {ours / stock:.2f}x |", flush=True)

    results = []
    for seed in range(options.texts):
        tokens = sample_tokens(original, options.tokens, seed)
        exact = predictions(original, tokens, options.threads)
        results.append([mean_divergence(exact, predictions(m, tokens, options.threads)) for m in contenders])
        report(seed + 1, *results[-1])
    report("All", *np.mean(results, axis=0))


if __name__ == "__main__":
    main()
