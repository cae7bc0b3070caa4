import numpy as np
import pytest
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quantize

from reame import _native, _testing

Kernels = _testing.Kernels

# Where each format's block keeps its scales. Every other byte may be anything.
SCALES = {
    "q8_0": slice(0, 2),
    "q5_0": slice(0, 2),
    "q5_1": slice(0, 4),
    "q4_0": slice(0, 2),
    "q4_1": slice(0, 4),
    "iq4_nl": slice(0, 2),
    "iq4_xs": slice(0, 2),
    "mxfp4": slice(0, 1),
    "tq2_0": slice(64, 66),
    "q6_K": slice(208, 210),
    "q5_K": slice(0, 4),
    "q4_K": slice(0, 4),
    "q3_K": slice(108, 110),
}
FLOATS = ("f16", "bf16", "f32")
# Without VNNI, these have activations of 16 bits.
FULL_BYTES = ("q8_0", "iq4_nl", "iq4_xs")

pytestmark = pytest.mark.parametrize("kind", [*SCALES, *FLOATS])


def block_columns(kind):
    return max(32, GGML_QUANT_SIZES[GGMLQuantizationType[kind.upper()]][0])


def random_weights(rng, kind, rows, blocks, fill=None):
    if kind in FLOATS:
        values = rng.standard_normal((rows, blocks * 32), np.float32)
        return kind, list(values.shape), quantize(values, GGMLQuantizationType[kind.upper()]).tobytes()
    columns, size = GGML_QUANT_SIZES[GGMLQuantizationType[kind.upper()]]
    data = rng.integers(0, 256, (rows, blocks, size), dtype=np.uint8)
    if fill is not None:
        data[:] = fill
    scales = data[..., SCALES[kind]]
    if kind == "mxfp4":  # An exponent, which is 0 for a block of zeros.
        scales[:] = rng.choice([0, 1, *range(116, 124)], scales.shape)
        scales[0] = 120
    else:
        halves = rng.normal(0, 0.01, (rows, blocks, scales.shape[-1] // 2)).astype(np.float16)
        scales[:] = halves.view(np.uint8)
    return kind, [rows, blocks * columns], data.tobytes()


def multiply(weights, activations, kernels=Kernels.OWN, threads=1, experts=None):
    return _testing.probe_matmul(
        weights,
        ("f32", activations.shape, activations.astype(np.float32).tobytes()),
        experts=None if experts is None else ("i32", experts.shape, experts.astype(np.int32).tobytes()),
        kernels=kernels,
        threads=threads,
    ).reshape(*(activations.shape[:-1] if experts is None else experts.shape), -1)


def error(found, expected):
    return np.abs(found - expected).max() / np.abs(expected).max()


@pytest.mark.parametrize(
    ("rows", "blocks", "tokens"),
    [
        (1, 1, 1),
        (15, 2, 2),
        (16, 1, 3),
        (17, 3, 4),
        (48, 5, 5),
        (33, 2, 7),
        (70, 1, 64),
        (31, 3, 67),
        (5, 2, 130),
    ],
)
def test_matches_the_reference_when_activations_need_no_rounding(kind, rows, blocks, tokens):
    rng = np.random.default_rng(rows)
    weights = random_weights(rng, kind, rows, blocks)
    # Every block's step must come out as a power of two.
    largest = 32767 if kind in FULL_BYTES and _native.instruction_set() in ("avx2", "avx512bw") else 127
    activations = rng.integers(-largest, largest + 1, (tokens, blocks * block_columns(kind)))
    activations[:, :: block_columns(kind)] = largest
    activations = activations * 2.0 ** rng.integers(-1, 2, (tokens, 1))

    found = multiply(weights, activations, threads=2)

    assert error(found, multiply(weights, activations, Kernels.REFERENCE)) < 1e-5


@pytest.mark.parametrize("fill", [0x00, 0x7F, 0x80, 0xFF])
def test_extreme_values_overflow_no_sum(kind, fill):
    weights = random_weights(np.random.default_rng(0), kind, 16, 2, fill)
    if kind == "q6_K":  # Zero bytes are its most negative weights, and they need scales to show.
        data = np.frombuffer(weights[2], np.uint8).reshape(-1, 210).copy()
        data[:, 192:208] = 0x80
        weights = (*weights[:2], data.tobytes())
    activations = np.ones((2, weights[1][1])) * [[1], [-1]]

    expected = multiply(weights, activations, Kernels.REFERENCE)

    np.testing.assert_allclose(multiply(weights, activations), expected, atol=1e-5 * np.abs(expected).max())


def test_rounding_activations_loses_no_more_than_stock(kind):
    rng = np.random.default_rng(1)
    weights = random_weights(rng, kind, 64, 4)
    activations = rng.standard_t(3, (16, weights[1][1]))
    expected = multiply(weights, activations, Kernels.REFERENCE)

    ours, stock = (np.std(multiply(weights, activations, k) - expected) for k in (Kernels.OWN, Kernels.STOCK))

    assert ours < 1.02 * stock + 1e-6 * expected.std()


def test_a_token_has_the_same_bits_at_every_width_and_thread_count(kind):
    rng = np.random.default_rng(2)
    weights = random_weights(rng, kind, 83, 3)
    activations = rng.normal(size=(135, weights[1][1]))
    whole = multiply(weights, activations)

    for width in [*range(1, 18), 63, 64, 65, 129]:
        chosen = rng.permutation(len(activations))[:width]
        found = multiply(weights, activations[chosen], threads=width % 3 + 1)
        assert found.tobytes() == whole[chosen].tobytes(), width


def test_outer_dimensions_are_more_tokens(kind):
    rng = np.random.default_rng(3)
    weights = random_weights(rng, kind, 20, 1)
    activations = rng.normal(size=(2, 3, 5, weights[1][1]))

    assert (
        multiply(weights, activations).tobytes() == multiply(weights, activations.reshape(30, -1)).tobytes()
    )


def test_silent_and_tiny_tokens_give_zeros(kind):
    weights = random_weights(np.random.default_rng(4), kind, 16, 2)
    activations = np.ones((2, weights[1][1])) * [[0], [1e-40]]

    assert np.abs(multiply(weights, activations)).max() < 1e-35


@pytest.mark.parametrize("shared", [True, False], ids=["shared activations", "own activations"])
@pytest.mark.parametrize(("tokens", "threads"), [(1, 1), (1, 3), (7, 2), (150, 3)])
def test_an_expert_gives_its_tokens_the_bits_of_a_dense_matrix(kind, shared, tokens, threads):
    rng = np.random.default_rng(tokens)
    matrices = [random_weights(rng, kind, 21, 2) for _ in range(5)]
    stack = (kind, [len(matrices), *matrices[0][1]], b"".join(matrix[2] for matrix in matrices))
    activations = rng.normal(size=(tokens, 1 if shared else 3, matrices[0][1][1]))
    # The third is never chosen, and -1 stands for none.
    experts = np.array([rng.choice([-1, 0, 1, 3, 4], 3, replace=False) for _ in range(tokens)])

    found = multiply(stack, activations, threads=threads, experts=experts)

    expected = np.zeros_like(found)
    for expert, matrix in enumerate(matrices):
        expected = np.where(experts[..., None] == expert, multiply(matrix, activations), expected)
    assert found.tobytes() == expected.tobytes()
    assert error(found, multiply(stack, activations, Kernels.STOCK, experts=experts)) < 0.03
