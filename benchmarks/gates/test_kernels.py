"""Our kernels against stock ggml, in passes over a loaded model whose shape leaves little else to do."""

import time

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from benchmarks.gates.judge import Judge
from benchmarks.gates.models import entries, load, write_model
from reame import _native

pytestmark = pytest.mark.skipif(_native.instruction_set() is None, reason="this CPU runs on ggml's kernels")
thorough = pytest.mark.thorough


@pytest.fixture
def judge():
    """On a busy machine no wide pass runs uninterrupted, and a kernel on one thread waits for nothing."""
    return Judge(clock=time.process_time)


def repeatable_pass(model, context, width, *, own_kernels):
    backend, batch = load(model, context=context, own_kernels=own_kernels), entries(context, context + width)

    def run():
        logits = backend.run(batch)
        backend.truncate(0, context)
        return logits[-1]

    return run


def race(gate, model, *, context, width, **terms):
    ours, stock = (repeatable_pass(model, context, width, own_kernels=own) for own in (True, False))
    logits, expected = gate(ours, stock, **terms), stock()
    assert np.linalg.norm(logits - expected) < 0.1 * np.linalg.norm(expected)


# They leave room for AVX2, where our lead is smallest.
MATMUL_LIMITS = {
    (Type.Q8_0, 1): 1.4,
    (Type.Q8_0, 8): 0.9,
    (Type.Q8_0, 64): 1.0,
    (Type.Q4_K, 1): 1.4,
    (Type.Q4_K, 8): 0.8,
    (Type.Q4_K, 64): 0.9,
}
ATTENTION_LIMITS = {1: 1.2, 8: 0.7, 64: 1.2}
# One token is bound by the caches and a prompt by the vector units, in which CPUs differ most.
WIDTHS = [pytest.param(1, marks=thorough), 8, pytest.param(64, marks=thorough)]


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("weights", [Type.Q8_0, Type.Q4_K], ids=lambda weights: weights.name)
def test_matrix_products(gate, tmp_path, weights, width):
    model = write_model(tmp_path / "wide.gguf", weights, layers=2, width=512, hidden=2048)
    race(gate, model, context=0, width=width, limit=MATMUL_LIMITS[weights, width])


@pytest.mark.parametrize("width", WIDTHS)
def test_attention_over_3072_tokens(gate, tmp_path, width):
    model = write_model(tmp_path / "narrow.gguf", Type.Q4_K, layers=2, width=256, hidden=256)
    # This ratio differs up to threefold between processes, so one record would not hold for the next run.
    race(gate, model, context=3072, width=width, limit=ATTENTION_LIMITS[width], recordable=False)
