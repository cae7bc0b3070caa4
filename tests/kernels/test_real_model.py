import numpy as np
import pytest

from benchmarks.divergence import log_probabilities, mean_divergence, predictions, sample_tokens
from reame import _native

PREFIX = 21


@pytest.fixture(scope="module")
def model(smollm2):
    return _native.Model(str(smollm2))


@pytest.fixture(scope="module")
def tokens():
    return np.random.default_rng(0).integers(100, 40000, 70).tolist()


@pytest.fixture(scope="module")
def expected(model, tokens):
    """The logits of the tokens after the prefix, from one pass on one thread."""
    return np.array(backend_of(model, threads=1).run(entries(tokens, 0, len(tokens))))


def backend_of(model, threads=2, **options):
    return _native.LlamaBackend(model, cells=512, parallel=4, threads=threads, **options)


def entries(tokens, begin, end, slot=0):
    return [(tokens[i], i, slot, i >= PREFIX) for i in range(begin, end)]


def test_logits_have_the_same_bits_at_every_width_and_thread_count(model, tokens, expected):
    backend = backend_of(model)
    cuts = [0, 20, 21, 22, 24, 27, 31, 36, 44, 45, len(tokens)]

    found = [row for i in range(1, len(cuts)) for row in backend.run(entries(tokens, cuts[i - 1], cuts[i]))]

    assert np.array_equal(found, expected)


def test_logits_have_the_same_bits_beside_other_sequences(model, tokens, expected):
    backend = backend_of(model)
    forked, unrelated = tokens[:PREFIX] + tokens[::-1], tokens[::-1]
    backend.run(entries(tokens, 0, PREFIX))
    backend.share(0, 1, PREFIX)

    # Equal runs get a cell list each, and ragged ones a single list.
    equal = backend.run(entries(forked, PREFIX, 25, slot=1) + entries(tokens, PREFIX, 25))
    ragged = backend.run(
        entries(unrelated, 0, 9, slot=2) + entries(tokens, 25, 55) + entries(forked, 25, 28, slot=1)
    )

    assert np.array_equal(equal[4:] + ragged[:30], expected[:34])


def test_logits_have_the_same_bits_on_shuffled_cells(model, tokens, expected):
    backend = backend_of(model)
    backend.run(entries(tokens, 0, 60))
    blocks = [(begin, begin + 10, backend.save_cells(0, begin, begin + 10)) for begin in range(0, 60, 10)]
    backend.truncate(0, 0)
    # Fill the cache from its start, then free it from its end: each block lands below the one before.
    backend.run([(token, i, 1, False) for i, token in enumerate(tokens[:60])])
    for begin, end, saved in blocks:
        backend.truncate(1, 60 - end)
        assert backend.restore_cells(0, begin, end, saved)

    assert np.array_equal(backend.run(entries(tokens, 60, 70)), expected[-10:])


def test_stock_lives_beside_our_kernels_untouched(smollm2, model, tokens, expected):
    stock = _native.Model(str(smollm2), own_kernels=False)
    before = backend_of(stock).run(entries(tokens, 0, 30))
    ours = backend_of(model)

    assert np.array_equal(backend_of(stock).run(entries(tokens, 0, 30)), before)
    assert np.array_equal(ours.run(entries(tokens, 0, 30)), expected[:9])
    assert not np.array_equal(before, expected[:9])
    assert stock.numerics.endswith(" stock")
    assert model.numerics.endswith(f" reame-4-{_native.instruction_set()}")


@pytest.mark.parametrize(("use_mmap", "kv_type"), [(True, "f16"), (False, "q8_0")])
def test_mapped_weights_and_a_quantised_cache_change_little(smollm2, tokens, expected, use_mmap, kv_type):
    backend = backend_of(_native.Model(str(smollm2), use_mmap=use_mmap), kv_type=kv_type)

    found = np.array(backend.run(entries(tokens, 0, 30)))

    assert 0 < mean_divergence(log_probabilities(expected[:9]), log_probabilities(found)) < 0.02


def test_diverges_from_f16_no_more_than_stock(smollm2, smollm2_f16, model):
    original, ggml = (_native.Model(str(path), own_kernels=False) for path in (smollm2_f16, smollm2))
    ours = stock = 0
    for seed in range(4):  # On a single text, either may be ahead by a tenth or more.
        sample = sample_tokens(model, 192, seed)
        exact = predictions(original, sample, threads=2)
        ours += mean_divergence(exact, predictions(model, sample, threads=2))
        stock += mean_divergence(exact, predictions(ggml, sample, threads=2))

    assert ours <= 1.1 * stock
