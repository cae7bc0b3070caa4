from dataclasses import dataclass, replace

import numpy as np
import pytest
from gguf import GGMLQuantizationType, quantize

from reame import _testing

Kernels = _testing.Kernels

TYPES = {"float32": "f32", "float16": "f16", "int32": "i32"}


def packed(array, quantized=None):
    if quantized:
        return quantized, array.shape, quantize(array, GGMLQuantizationType[quantized.upper()]).tobytes()
    return None if array is None else (TYPES[array.dtype.name], array.shape, array.tobytes())


@dataclass(frozen=True)
class Scene:
    """Sequences that share a prefix, and queries at the end of each."""

    queries: np.ndarray  # (queries, heads, size)
    keys: np.ndarray  # (cells, heads, size)
    values: np.ndarray
    mask: np.ndarray  # (queries, cells)
    positions: np.ndarray
    sinks: np.ndarray | None = None
    max_bias: float = 0
    softcap: float = 0
    quantized: str | None = None

    def with_queries(self, chosen):
        return replace(self, queries=self.queries[chosen], mask=self.mask[chosen])

    def with_cells(self, chosen):
        cells = {name: getattr(self, name)[chosen] for name in ("keys", "values", "positions")}
        return replace(self, mask=self.mask[:, chosen], **cells)

    def attend(self, kernels=Kernels.OWN, threads=1, slices=0):
        """With `slices`, each gets a padded list of the cells that it sees, as llama.cpp makes them."""
        mask, lists = self.mask[None], None
        if slices:
            mask = self.mask.reshape(slices, -1, len(self.keys))
            seen = np.isfinite(mask).any(axis=1)
            order = np.argsort(~seen, axis=1, kind="stable")
            lists = np.where(np.take_along_axis(seen, order, 1), order, -1).astype(np.int32)
            mask = np.take_along_axis(mask, order[:, None], 2)
        return _testing.probe_attention(
            queries=packed(self.queries.reshape(len(mask), -1, *self.queries.shape[1:])),
            keys=packed(self.keys, self.quantized),
            values=packed(self.values, self.quantized),
            mask=packed(mask[:, None]),
            cell_lists=packed(lists),
            sinks=packed(self.sinks),
            positions=self.positions.tolist(),
            scale=self.keys.shape[-1] ** -0.5,
            max_bias=self.max_bias,
            softcap=self.softcap,
            kernels=kernels,
            threads=threads,
        ).reshape(*self.queries.shape[:2], -1)


def scene(widths, *, heads=6, kv_heads=2, size=64, value_size=None, feature=None, quantized=None):
    rng = np.random.default_rng(sum(widths) + size)
    prefix = 101
    lengths = [width + int(rng.integers(0, 40)) for width in widths]
    owners = np.repeat(np.arange(-1, len(widths)), [prefix, *lengths])
    positions = np.concatenate([np.arange(prefix), *(prefix + np.arange(length) for length in lengths)])
    asking = np.concatenate([np.flatnonzero(owners == i)[-width:] for i, width in enumerate(widths)])

    distance = positions[asking, None] - positions
    visible = (distance >= 0) & ((owners == -1) | (owners == owners[asking, None]))
    if feature == "window":
        visible &= distance < 21
    return Scene(
        queries=rng.normal(0, 2, (len(asking), heads, size)).astype(np.float32),
        keys=rng.normal(size=(len(owners), kv_heads, size)).astype(np.float16),
        values=rng.normal(size=(len(owners), kv_heads, value_size or size)).astype(np.float16),
        mask=np.where(visible, -distance if feature == "alibi" else 0, -np.inf).astype(np.float16),
        positions=positions,
        sinks=rng.normal(4, 3, heads).astype(np.float32) if feature == "sinks" else None,
        max_bias=8 if feature == "alibi" else 0,
        softcap=3 if feature == "softcap" else 0,
        quantized=quantized,
    ).with_cells(rng.permutation(len(owners)))


FEATURES = [None, "window", "sinks", "softcap", "alibi"]
SHAPES = [
    {"heads": 1, "kv_heads": 1, "size": 8},
    {"heads": 4, "kv_heads": 4, "size": 64},
    {"heads": 15, "kv_heads": 5, "size": 64},
    {"heads": 7, "kv_heads": 1, "size": 80},
    {"heads": 3, "kv_heads": 3, "size": 100},
    {"heads": 2, "kv_heads": 1, "size": 3},
    {"heads": 4, "kv_heads": 2, "size": 192, "value_size": 128},
    {"heads": 2, "kv_heads": 2, "size": 24, "value_size": 256},
    {"heads": 4, "kv_heads": 4, "size": 32, "quantized": "q8_0"},
    {"heads": 6, "kv_heads": 2, "size": 96, "value_size": 64, "quantized": "q8_0"},
    {"heads": 4, "kv_heads": 4, "size": 32, "quantized": "q4_0"},
    {"heads": 6, "kv_heads": 2, "size": 96, "value_size": 64, "quantized": "q4_0"},
]


def assert_matches_reference(case, **options):
    """Values are near one, where the cache's own half precision has steps of 0.001."""
    error = np.abs(case.attend(**options) - case.attend(Kernels.REFERENCE))
    assert error.max() < 2e-3
    assert error.mean() < 2e-4


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("widths", [[1], [8], [1, 5, 2], [70, 1, 40]], ids=str)
def test_matches_the_reference_on_ragged_shapes(shape, widths):
    assert_matches_reference(scene(widths, **shape), threads=2)


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("slices", [0, 1, 3])
@pytest.mark.parametrize("quantized", [None, "q8_0", "q4_0"])
def test_honours_cell_lists_windows_sinks_softcap_and_alibi(feature, slices, quantized):
    case = scene([4, 4, 4], feature=feature, quantized=quantized)

    assert_matches_reference(case, slices=slices)
    # The reference reads a node as the kernels do. ggml, which rounds queries, shows that both read it right.
    np.testing.assert_allclose(
        case.attend(slices=slices),
        case.attend(Kernels.STOCK, slices=slices),
        atol=0.05 if quantized else 0.01,
    )


@pytest.mark.parametrize("options", [*SHAPES, *({"feature": feature} for feature in FEATURES)], ids=str)
def test_a_query_has_the_same_bits_in_any_batch_on_any_cells_and_threads(options):
    rng = np.random.default_rng(0)
    case = scene([35, 1, 6], **options)
    whole = case.attend()

    narrow = [(1, 1, 0), (1, 2, 0), (1, 3, 1), (2, 2, 2), (3, 6, 0), (9, 2, 3), (9, 4, 1)]
    for width, threads, slices in [*narrow, (33, 3, 0), (42, 2, 1)]:
        chosen = rng.permutation(len(whole))[:width]
        shuffled = case.with_queries(chosen).with_cells(rng.permutation(len(case.keys)))
        assert shuffled.attend(threads=threads, slices=slices).tobytes() == whole[chosen].tobytes(), width


def test_the_order_of_sums_comes_from_the_positions():
    case = scene([4])

    assert replace(case, positions=case.positions + 7).attend().tobytes() != case.attend().tobytes()


def test_hidden_cells_leave_no_trace_whatever_they_hold():
    case = scene([3, 3])
    hidden = np.isinf(case.mask[0])[:, None, None]
    poisoned = replace(
        case, keys=np.where(hidden, np.nan, case.keys), values=np.where(hidden, np.inf, case.values)
    )

    assert poisoned.attend()[0].tobytes() == case.attend()[0].tobytes()


@pytest.mark.parametrize("widths", [[1], [3]], ids=str)
def test_a_query_that_sees_nothing_gets_zeros(widths):
    case = scene(widths)
    case.mask[0] = -np.inf

    assert not case.attend()[0].any()


@pytest.mark.parametrize("stretch", [0, 1])
@pytest.mark.parametrize("feature", [None, "sinks"])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_query_may_see_only_one_threads_half_of_the_context(stretch, feature, threads):
    case = scene([1], feature=feature)
    case.mask[:, case.positions // 64 != stretch] = -np.inf

    assert_matches_reference(case, threads=threads)


@pytest.mark.parametrize("cache", ["keys", "values"])
@pytest.mark.parametrize("size", [24, 64])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_visible_cell_that_is_not_finite_does_not_pass_for_a_number(cache, size, poison):
    case = scene([1], size=size)
    case.queries[..., 5] = 1
    getattr(case, cache)[case.positions == 3, :, 5] = poison

    assert not np.isfinite(case.attend()).all()


def test_scores_far_apart_neither_overflow_nor_vanish():
    case = scene([5])
    case = replace(case, queries=case.queries * 1000)

    np.testing.assert_allclose(case.attend(), case.attend(Kernels.REFERENCE), atol=1e-3)


@pytest.mark.parametrize("size", [3, 64, 256])
@pytest.mark.parametrize("value", [6e-8, 1, -65504])
def test_the_sums_of_equal_cells_do_not_overflow(size, value):
    case = scene([5], size=size)
    case = replace(
        case,
        queries=np.ones_like(case.queries),
        keys=np.ones_like(case.keys),
        values=np.full_like(case.values, value),
    )

    np.testing.assert_allclose(case.attend(), float(case.values[0, 0, 0]), rtol=2e-3)


@pytest.mark.parametrize("size", [3, 64, 100, 256])
@pytest.mark.parametrize("columns", [1, 4, None])
def test_the_largest_possible_scores_do_not_overflow(size, columns):
    """Every element of one key is the last half below a power of two, and the query agrees with it."""
    case = scene([1], size=size)
    case.queries[:] = 0
    case.queries[..., :columns] = 1
    case.keys[case.positions == 3] = np.nextafter(np.float16(8), np.float16(0))

    assert_matches_reference(case)


def test_many_faint_cells_count_beside_a_strong_one():
    """Most heads give nearly all their attention to the first token, and what they learn is in the rest."""
    cells = 8192
    keys, values = np.zeros((cells, 1, 64), np.float16), np.ones((cells, 1, 64), np.float16)
    keys[0], values[0] = 1.5, 0.01
    case = Scene(
        np.ones((1, 1, 64), np.float32), keys, values, np.zeros((1, cells), np.float16), np.arange(cells)
    )

    np.testing.assert_allclose(case.attend(), case.attend(Kernels.REFERENCE), rtol=1e-3)


def test_without_positions_the_cells_of_others_change_no_bit():
    case = replace(scene([3, 3]), positions=np.array([], int))
    alone = case.with_queries([0])
    own = np.isfinite(alone.mask[0])
    alone = replace(alone, keys=case.keys[own], values=case.values[own], mask=alone.mask[:, own])

    assert alone.attend()[0].tobytes() == case.attend()[0].tobytes()


def test_cells_that_share_a_position_all_count():
    case = scene([4, 4])

    assert_matches_reference(replace(case, positions=case.positions // 3))


def test_other_cache_types_are_left_to_ggml():
    case = scene([3])
    case = replace(case, keys=case.keys.astype(np.float32), values=case.values.astype(np.float32))

    assert case.attend().tobytes() == case.attend(Kernels.STOCK).tobytes()
