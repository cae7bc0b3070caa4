import itertools
import threading

import numpy as np
import pytest

from reame._native import Readout
from reame.errors import GenerationError, RequestError
from reame.memory.ownership import hash_tag
from reame.runtime.states import Reading
from reame.runtime.windows import cut_into_windows
from tests.memory.helpers import eventually, flush, prose, requests_held, start, traces
from tests.support.scripted import ByteTokenizer, scripted_backend, scripted_engine

pytestmark = pytest.mark.usefixtures("no_unexpected_errors")

PREFIX = prose(1, 29)
READING = Reading(prefix=PREFIX, suffix="\n.", token_layers=(2, 1), pooled_layers=(3,))


def read(engine, texts, reading=READING, **options):
    return list(engine._runtime.reader.read(texts, reading, **options))


def bits(states):
    return [each.tobytes() for each in (states.tokens, states.mean, states.first, states.last)]


class FramingTokenizer(ByteTokenizer):
    def frame(self):
        return [256], [257]


def encoder():
    return scripted_engine(scripted_backend(causal=False), tokenizer=FramingTokenizer())


def test_a_text_has_a_state_and_a_span_for_each_token():
    with start() as engine:
        (states,) = read(engine, ["né"])

    assert (states.length, states.tokens.shape, states.mean.shape) == (3, (5, 2, 64), (1, 64))
    assert states.spans.tolist() == [[0, 1], [1, 2], [1, 2], [2, 2], [2, 2]]
    assert (states.computed, states.cached) == (len(PREFIX) + 5, 0)


def test_states_are_the_same_alone_and_among_others(rewinds):
    texts = [prose(seed, 1 + seed * 7 % 90) for seed in range(70)] + [""]
    with start(rewinds) as engine:
        together = read(engine, texts)
        alone = [read(engine, [text])[0] for text in texts[::5]]

        assert engine.stats().tokens_computed == sum(each.computed for each in together + alone)
    assert [bits(each) for each in together[::5]] == [bits(each) for each in alone]
    assert sum(each.computed for each in together) == len(PREFIX) + sum(len(text) + 2 for text in texts)


def test_the_prefix_outlives_the_process_and_the_texts_do_not(rewinds):
    text = prose(2, 100)
    with start(rewinds) as engine:
        (cold,) = read(engine, [text])
    assert traces(PREFIX)
    assert not traces(text)

    with start(rewinds) as engine:
        (warm,) = read(engine, [text])
        (stranger,) = read(engine, [text], tenant="other")

    assert (warm.cached, stranger.cached) == (len(PREFIX), 0)
    assert bits(warm) == bits(cold)


def test_forgetting_any_reader_erases_the_prefix():
    with start() as engine:
        for user in ("ann", "bob"):
            read(engine, ["text"], tags=frozenset([hash_tag(user)]))
        flush(engine)

        engine.forget("bob")

        assert not traces(PREFIX)
        assert read(engine, ["text"])[0].cached == 0


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(("length", "size"), [(0, 8), (8, 8), (9, 8), (14, 8), (1000, 61)])
def test_windows_keep_every_token_once_and_with_its_context(causal, length, size):
    windows = list(cut_into_windows(length, size, causal=causal))

    assert [token for window in windows for token in window.kept] == list(range(length))
    for seen, kept in windows:
        assert len(seen) <= size
        assert seen.start <= max(0, kept.start - size // 8)
        assert seen.stop >= min(length, kept.stop + (0 if causal else size // 8))


@pytest.mark.parametrize("causal", [True, False])
def test_a_long_text_is_stitched_from_windows(causal):
    """A scripted state depends on little but the tokens nearby, so windows hardly change it."""
    text = prose(3, 125)
    reading = Reading(prefix="ab", suffix="z", token_layers=(2,), pooled_layers=(2,))
    found = []
    for cells in (128, 48):
        with scripted_engine(scripted_backend(cells=cells, causal=causal)) as engine:
            found += read(engine, [text], reading)

    whole, stitched = found
    assert stitched.computed > whole.computed + 30
    for name in ("tokens", "mean", "first", "last"):
        np.testing.assert_allclose(getattr(stitched, name), getattr(whole, name), atol=0.005)
    assert np.array_equal(stitched.spans, whole.spans)


def test_a_read_out_gives_the_scores_of_the_stitched_states():
    random = np.random.default_rng(0)
    shapes = {"mean": 128, "scale": 128, "matrix": (128, 3), "bias": 3}
    readout = Readout(**{name: random.normal(size=shape) for name, shape in shapes.items()})
    texts = [prose(4, 300), ""]
    with scripted_engine(scripted_backend(cells=64)) as engine:
        plain = read(engine, texts, Reading(token_layers=(1, 2)))
        scored = read(engine, texts, Reading(token_layers=(1, 2), token_readout=readout))

    for states, scores in zip(plain, scored, strict=True):
        assert np.array_equal(scores.token_scores, readout.apply(states.tokens.reshape(-1, 128)))
        assert scores.tokens.size == 0


def test_an_encoder_pools_its_markers_too_and_caches_nothing():
    with encoder() as engine:
        found = read(engine, ["abc", ""], Reading(prefix="q", token_layers=(4,), pooled_layers=(4,)))
        (plain,) = read(engine, ["a"], Reading(token_layers=(4,), pooled_layers=(4,)))

    assert [(each.tokens.shape[0], each.computed, each.cached) for each in found] == [(3, 6, 0), (0, 3, 0)]
    np.testing.assert_allclose(plain.mean, (plain.first + plain.tokens[0] + plain.last) / 3, atol=1e-7)


def test_empty_texts_need_no_model():
    with start() as engine:
        found = read(engine, [""] * 200 + ["a", ""], Reading(pooled_layers=(1,)))

    assert [each.mean.any() for each in found] == [False] * 200 + [True, False]


def test_texts_are_taken_only_a_little_ahead():
    counter = itertools.count()
    with start() as engine, engine._runtime.reader.read((f"row {n}" for n in counter), READING) as stream:
        assert len(list(itertools.islice(stream, 100))) == 100

    assert next(counter) < 400


def test_closing_a_stream_from_another_thread_frees_its_reader():
    with start() as engine, requests_held(engine):
        stream = engine._runtime.reader.read(["one", "two"], READING)
        closer = threading.Thread(
            target=lambda: (eventually(lambda: engine.stats().requests_running), stream.close())
        )
        closer.start()

        with pytest.raises(GenerationError, match="cancelled"):
            next(stream)

        closer.join()
        assert engine.stats().tokens_computed == 0


def test_a_failed_pass_is_an_error_and_the_engine_goes_on():
    backend = scripted_backend()
    with scripted_engine(backend) as engine:
        backend.fail_next_pass()
        with pytest.raises(GenerationError, match="The model failed"):
            read(engine, ["text"])

        assert read(engine, ["text"])[0].length == 4


@pytest.mark.parametrize(
    ("texts", "reading", "message"),
    [
        (["a"], Reading(), "from 1 to 4"),
        (["a"], Reading(pooled_layers=(5,)), "from 1 to 4"),
        (["a"], Reading(prefix="x" * 1020, pooled_layers=(1,)), "1020 tokens"),
        ([3], READING, "must be text"),
        (["\ud800"], READING, "surrogate"),
    ],
)
def test_bad_input_is_named(texts, reading, message):
    with start() as engine, pytest.raises(RequestError, match=message):
        read(engine, texts, reading)
