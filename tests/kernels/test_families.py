"""Every way of keeping a history, on tiny models whose matrices are all in our formats."""

from itertools import pairwise

import numpy as np
import pytest

from reame import _native, _testing

Kernels = _testing.Kernels

TOKENS = np.random.default_rng(0).integers(0, 256, 90).tolist()


def entries(begin, end, slot=0):
    return [(TOKENS[i], i, slot, True) for i in range(begin, end)]


def logits_in_order(model):
    backend = _native.LlamaBackend(model, cells=256, parallel=2)
    return np.array([row for begin in (0, 30, 60) for row in backend.run(entries(begin, begin + 30))])


@pytest.mark.parametrize("family", ["llama", "gemma", "moe", "qwen35", "lfm2"])
def test_agrees_with_stock(quantized, family):
    path = quantized(family)

    ours, stock = (logits_in_order(_native.Model(path, own_kernels=own)) for own in (True, False))

    assert np.median(np.abs(ours - stock)) < 0.1 * stock.std()


@pytest.mark.parametrize("family", ["llama", "gemma", "moe", "qwen35", "lfm2"])
def test_cells_out_of_order_give_the_same_bits(quantized, family):
    model = _native.Model(quantized(family))
    backend = _native.LlamaBackend(model, cells=256, parallel=2, threads=2)
    backend.run(entries(0, 60, slot=1))
    found = backend.run(entries(0, 30))
    backend.truncate(1, 0)  # What follows lands in the cells before the first 30 tokens.

    found += backend.run(entries(30, 60)) + backend.run(entries(60, 90))

    assert np.array_equal(found, logits_in_order(model))


@pytest.mark.parametrize("family", ["qwen35", "lfm2"])
def test_recurrent_layers_give_the_same_bits_in_chunks_of_any_size(quantized, family):
    model = _native.Model(quantized(family))
    backend = _native.LlamaBackend(model, cells=256, parallel=2, threads=2)
    cuts = [0, 1, 2, 4, 7, 8, 23, 24, 80, 90]

    found = [
        backend.run(entries(begin, end) + entries(begin, min(end, 30), slot=1))[: end - begin]
        for begin, end in pairwise(cuts)
    ]

    assert np.array_equal(np.concatenate(found), logits_in_order(model))


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_floats_that_a_graph_reads_some_other_way_go_back_to_ggml(kind):
    rng = np.random.default_rng(0)
    # A matrix for each head, with a last panel that is not full.
    weights, activations = rng.normal(size=(3, 21, 64)).astype(kind), rng.normal(size=(3, 5, 64)).astype("f4")
    arrays = [(f"f{8 * each.itemsize}", each.shape, each.tobytes()) for each in (weights, activations)]

    ours, stock = (_testing.probe_matmul(*arrays, kernels=k, threads=2) for k in (Kernels.OWN, Kernels.STOCK))

    assert ours.tobytes() == stock.tobytes()
