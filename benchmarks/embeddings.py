"""Races `minilm` against ONNX Runtime's int8 build of the same encoder, on the test rows of Banking77.

pip install onnxruntime
python -m benchmarks.embeddings FOLDER

FOLDER is a copy of PolyAI-LDN/task-specific-datasets. Both contenders go from texts to vectors of length 1.
"""

import argparse
import csv
import itertools
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import reame
from benchmarks.passes import positive
from benchmarks.report import spread, table
from reame.host import usable_cores
from reame.models import resolve
from reame.runtime.embedding import MOST_TEXTS

PEER = "Xenova/all-MiniLM-L6-v2"
BATCH_SIZES = (2, 4, 8, 16, 64)
TUNING_ROWS = 768
CHECKED_ROWS = 300

Vectors = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Vectors]


@cache
def open_session(file: str, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(hf_hub_download(PEER, f"onnx/{file}"), options)


@cache
def peer_tokenizer() -> Any:
    return Tokenizer.from_file(hf_hub_download(PEER, "tokenizer.json")).compile()


@dataclass(frozen=True)
class Onnx:
    """Sorts the texts by length, so that hardly any padding is computed."""

    batch: int
    threads: int
    """For each batch."""
    batches_at_once: int = 1
    file: str = "model_quantized.onnx"

    def __call__(self, texts: Sequence[str]) -> Vectors:
        rows = [each.ids for each in peer_tokenizer().encode_batch(texts, padding=None, truncation=None)]
        order = np.argsort([len(row) for row in rows])
        batches = [[rows[i] for i in order[at : at + self.batch]] for at in range(0, len(rows), self.batch)]
        with ThreadPoolExecutor(self.batches_at_once) as pool:
            sums = np.concatenate(list(pool.map(self._sums, batches)))[np.argsort(order)]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def _sums(self, rows: list[list[int]]) -> Vectors:
        ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows], np.int64)
        mask = ids > 0
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * ids}
        states = open_session(self.file, self.threads).run(None, inputs)[0]
        return np.einsum("btw,bt->bw", states, mask.astype(np.float32))


def embed_with(engine: reame.Engine, texts: Sequence[str]) -> Vectors:
    starts = range(0, len(texts), MOST_TEXTS)
    return np.concatenate([engine.embed(texts[at : at + MOST_TEXTS]).vectors for at in starts])


def millions_an_hour(embed: Embed, texts: Sequence[str]) -> float:
    time.sleep(0.3)  # Until the other's threads sleep.
    embed(texts[:64])
    start = time.perf_counter()
    embed(texts)
    return len(texts) / (time.perf_counter() - start) * 3600 / 1e6


def fastest_peer(texts: Sequence[str], cores: int) -> Onnx:
    splits = {(cores, 1), (1, cores)}
    candidates = [Onnx(batch, *split) for batch, split in itertools.product(BATCH_SIZES, splits)]
    return max(candidates, key=lambda peer: millions_an_hour(peer, texts))


def read_texts(path: Path) -> list[str]:
    """Each only once, since Reame would not compute a repeat."""
    with path.open(encoding="utf-8", newline="") as file:
        return list(dict.fromkeys(row["text"] for row in csv.DictReader(file)))


def race(contenders: dict[str, Embed], texts: list[str], rounds: int, cores: int) -> None:
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _, (name, embed) in itertools.product(range(rounds), contenders.items()):
        rates[name].append(millions_an_hour(embed, texts))

    checked = random.Random(0).sample(texts, min(CHECKED_ROWS, len(texts)))
    exact = Onnx(16, cores, file="model.onnx")(checked)
    rows = [["Contender", "Million rows an hour", "Cosine with float32: mean", "Least"]]
    for name, embed in contenders.items():
        cosines = (embed(checked) * exact).sum(axis=1)
        rows.append([name, spread(rates[name]), f"{cosines.mean():.4f}", f"{cosines.min():.4f}"])
    ours, theirs = map(statistics.median, rates.values())
    print(f"{table(rows)}\n\nOn {len(texts)} rows, Reame's speed is {ours / theirs:.2f}x the peer's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--threads", type=positive, default=usable_cores())
    options = parser.parse_args()
    if not (data := options.folder / "banking_data").is_dir():
        parser.error(f"{options.folder} has no banking_data folder")

    model = resolve("minilm", progress=True).path
    peer = fastest_peer(random.Random(0).sample(read_texts(data / "train.csv"), TUNING_ROWS), options.threads)
    print(f"The peer was fastest on training rows as {peer}.\n")
    with (
        tempfile.TemporaryDirectory() as os.environ["REAME_HOME"],
        reame.Engine(model, threads=options.threads) as engine,
    ):
        contenders: dict[str, Embed] = {"Reame": partial(embed_with, engine), "ONNX Runtime, int8": peer}
        race(contenders, read_texts(data / "test.csv"), options.rounds, options.threads)


if __name__ == "__main__":
    main()
