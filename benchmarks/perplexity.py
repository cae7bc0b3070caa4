"""Measures a model's perplexity on our kernels and on stock llama.cpp, over the same chunks of a text.

python -m benchmarks.perplexity MODEL [--text FILE]
"""

import argparse
import math
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import reame.models
from benchmarks import report
from benchmarks.divergence import Rows, predictions_by_pass, sample_text
from benchmarks.errors import RaceError
from benchmarks.passes import existing_file, positive
from reame import ReameError, _native
from reame.models.local import blaming

SHORTEST_CHUNK = 512


def cut(tokens: list[int], opening: list[int], size: int, most: int) -> list[list[int]]:
    """The first whole chunks of `size` tokens. Each starts with `opening`, the model's BOS if it has one."""
    step = size - len(opening)
    return [opening + tokens[first : first + step] for first in range(0, len(tokens) - step + 1, step)[:most]]


def mean_surprise(passes: Iterable[Rows], following: Sequence[int]) -> float:
    """In nats a token. The rows are dropped as they come, since each is as long as the vocabulary."""
    rows = (row for rows in passes for row in rows)
    return -statistics.fmean(row[token] for row, token in zip(rows, following, strict=True))


def paired_ratio(ours: Sequence[float], stock: Sequence[float]) -> tuple[float, float]:
    """The ratio of two perplexities and its standard error, from each chunk's mean surprise.

    Chunks are the samples: the tokens of one share its KV, so their errors are not independent.
    """
    differences = [mine - theirs for mine, theirs in zip(ours, stock, strict=True)]
    ratio = math.exp(statistics.fmean(differences))
    return ratio, ratio * statistics.stdev(differences) / math.sqrt(len(differences))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise RaceError(f"Cannot read {path} as UTF-8 text: {error}.") from None


def _chunks(model: _native.Model, options: argparse.Namespace) -> list[list[int]]:
    if options.tokens > model.trained_context:
        raise RaceError(f"--tokens is more than the model's context of {model.trained_context}.")
    encode = _native.Tokenizer(model).encode
    wanted = options.chunks * options.tokens
    text = _read(options.text) if options.text else sample_text(encode, wanted, options.seed)
    tokens = encode(text, begins=False)
    if len(chunks := cut(tokens, encode(""), options.tokens, options.chunks)) < 2:
        raise RaceError(f"The text has {len(tokens)} tokens, too few for two chunks of {options.tokens}.")
    return chunks


def _compare(options: argparse.Namespace) -> None:
    local = reame.models.resolve(options.model, progress=True)
    with blaming(local):
        models = [_native.Model(str(local.path), own_kernels=own) for own in (True, False)]
    chunks = _chunks(models[0], options)
    ours: list[float] = []
    stock: list[float] = []
    for number, chunk in enumerate(chunks, start=1):
        for model, surprises in zip(models, (ours, stock), strict=True):
            passes = predictions_by_pass(model, chunk[:-1], options.threads)
            surprises.append(mean_surprise(passes, chunk[1:]))
        print(f"chunk {number}: {math.exp(ours[-1]):.4f}, stock {math.exp(stock[-1]):.4f}", file=sys.stderr)

    source = options.text.name if options.text else "Generated"
    perplexities = (f"{math.exp(statistics.fmean(surprises)):.4f}" for surprises in (ours, stock))
    figures = [source, *perplexities, *(f"{figure:.4f}" for figure in paired_ratio(ours, stock))]
    print(f"{local.path.name}, {models[0].numerics}")
    print(f"Perplexity over {len(chunks)} chunks of {options.tokens} tokens. Lower is better.\n")
    print(report.table([["Text", "Reame", "Stock", "Ratio", "Its standard error"], figures]))


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.perplexity", description=__doc__.splitlines()[0]
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    add("--text", type=existing_file, metavar="FILE", help="in UTF-8; default: generated tickets and reports")
    add("--chunks", type=positive, default=16, metavar="N", help="at most (default: %(default)s)")
    add("--tokens", type=int, default=SHORTEST_CHUNK, metavar="N", help="in a chunk (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="S", help="chooses the generated text (default: %(default)s)")
    add("--threads", type=positive, default=2, metavar="N", help="default: %(default)s")
    options = parser.parse_args(argv)
    if options.chunks < 2 or options.tokens < SHORTEST_CHUNK:
        parser.error(f"it takes at least 2 chunks of at least {SHORTEST_CHUNK} tokens")
    try:
        _compare(options)
    except ReameError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
