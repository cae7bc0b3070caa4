"""Every hot path again, on work that is small enough to count its instructions."""

import random

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from benchmarks.gates.counts import counting
from benchmarks.gates.models import load, write_model
from benchmarks.gates.test_blocks import EMPTY, FILLED, KEY, planes_of
from benchmarks.gates.test_hot_paths import batch_inputs, draw_tokens, verification
from reame import _native, _testing
from reame.memory.kv import block_file
from tests.kernels.test_attention import packed
from tests.kernels.test_matmul import block_columns, random_weights

OWN = {"kernels": _testing.Kernels.OWN, "threads": 1}
BLOCK_TOKENS = 4
# Their instructions differ with the instruction set, so each has a record of its own.
in_own_kernels = pytest.mark.parametrize("instruction_set", [_native.instruction_set()])


def test_chain_hash(count_gate):
    text = draw_tokens(random.Random(0), 128)
    count_gate(
        counting(lambda: _native.chain_keys(KEY, text, 64), lambda: _native.chain_keys(KEY, text, 129))
    )


def test_trie_look_up(count_gate):
    rng, archive, empty = random.Random(0), _native.ArchiveSource(100_000), _native.ArchiveSource(100_000)
    texts = [draw_tokens(rng, 100) for _ in range(100)]
    for text in texts:
        archive.add([], text)

    def look_ups(source):
        return lambda: [source.guess(text[30:62]) for text in texts[:16]]

    count_gate(counting(look_ups(archive), look_ups(empty)))


@pytest.mark.parametrize(
    ("options", "vocabulary"), [({"temperature": 0}, 2048), ({"top_p": 0.95}, 96)], ids=["greedy", "top-p"]
)
def test_accept_and_resample(count_gate, options, vocabulary):
    count_gate(counting(verification(options, vocabulary)[0], verification(options, 8)[0]))


def test_batch_assembly(count_gate):
    inputs, none = _testing.BatchInputs(batch_inputs(random.Random(0), shared=50)), _testing.BatchInputs([])
    count_gate(counting(lambda: inputs.assemble(128), lambda: none.assemble(128)))


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    path = tmp_path_factory.mktemp("counts") / "small.gguf"
    return load(write_model(path, Type.Q8_0, layers=1, width=256, hidden=256), context=BLOCK_TOKENS)


def test_copying_a_block_out(count_gate, backend):
    count_gate(counting(lambda: backend.save_cells(FILLED, 0, BLOCK_TOKENS)))


def test_copying_a_block_in(count_gate, backend):
    cells = backend.save_cells(FILLED, 0, BLOCK_TOKENS)

    def restore():
        backend.truncate(EMPTY, 0)
        assert backend.restore_cells(EMPTY, 0, BLOCK_TOKENS, cells)

    count_gate(counting(restore))


@pytest.fixture
def block(backend):
    return _native.Blob.from_planes(planes_of(backend.save_cells(FILLED, 0, BLOCK_TOKENS)))


def test_encoding_a_block(count_gate, block):
    count_gate(counting(lambda: block_file.encode(KEY, block)))


def test_decoding_a_block(count_gate, block):
    content = block_file.encode(KEY, block)
    count_gate(counting(lambda: block_file.decode(KEY, content)))


@in_own_kernels
@pytest.mark.parametrize(("width", "rows"), [(1, 512), (8, 128), (64, 64)])
@pytest.mark.parametrize("kind", ["q8_0", "q4_K"])
def test_matrix_product(count_gate, kind, width, rows, instruction_set):
    rng, columns = np.random.default_rng(0), 256
    weights = random_weights(rng, kind, rows, columns // block_columns(kind))
    tokens = packed(rng.normal(size=(width, columns)).astype(np.float32))
    count_gate(lambda calls: instruction_set and _testing.count_matmul(weights, tokens, runs=calls, **OWN))


@in_own_kernels
@pytest.mark.parametrize(("width", "cells"), [(1, 256), (8, 128), (64, 64)])
def test_attention(count_gate, width, cells, instruction_set):
    rng = np.random.default_rng(0)
    keys, values = rng.normal(size=(2, cells, 1, 64)).astype(np.float16)
    is_seen = np.arange(cells) <= np.arange(cells - width, cells)[:, None]
    scene = {
        "queries": packed(rng.normal(size=(1, width, 2, 64)).astype(np.float32)),
        "keys": packed(keys),
        "values": packed(values),
        "mask": packed(np.where(is_seen, 0, -np.inf).astype(np.float16)[None, None]),
        "positions": [*range(cells)],
        "scale": 1 / 8,
    }
    count_gate(lambda calls: instruction_set and _testing.count_attention(**scene, runs=calls, **OWN))
