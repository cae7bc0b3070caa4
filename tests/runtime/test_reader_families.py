"""Hidden states of tiny models of every family, through the real llama.cpp."""

import gguf
import numpy as np
import pytest

from reame import Engine, _native
from reame.runtime.states import Reading
from tests.memory.helpers import prose
from tests.runtime.test_reader import bits, read
from tests.support.stepping import Stepper
from tests.support.tiny_heads import write_gemma, write_qwen
from tests.support.tiny_models import FAMILIES, HEADS, KV_HEADS

WITH_HEADS = {"gemma4": write_gemma, "qwen35-mtp": write_qwen}
every_family = pytest.mark.parametrize("family", [*FAMILIES, *WITH_HEADS])


@pytest.fixture
def path(family, tiny_model, tmp_path):
    return WITH_HEADS[family](tmp_path / "model.gguf") if family in WITH_HEADS else tiny_model(family)


def first_token_states(path, token):
    """By hand. A lone token attends only to itself."""
    weights = {each.name.removesuffix(".weight"): each.data for each in gguf.GGUFReader(path).tensors}
    state = weights["token_embd"][token]

    def normed(name):
        return state / np.sqrt(np.mean(state**2) + 1e-5) * weights[name]

    for block in ("blk.0", "blk.1", "blk.2"):
        values = (weights[f"{block}.attn_v"] @ normed(f"{block}.attn_norm")).reshape(KV_HEADS, -1)
        state = state + weights[f"{block}.attn_output"] @ values.repeat(HEADS // KV_HEADS, axis=0).ravel()
        gate, up = (weights[f"{block}.ffn_{name}"] @ normed(f"{block}.ffn_norm") for name in ("gate", "up"))
        state = state + weights[f"{block}.ffn_down"] @ (gate / (1 + np.exp(-gate)) * up)
        yield state


def test_layer_n_is_the_output_of_the_nth_block(tiny_model):
    path = tiny_model("llama")
    stepper = Stepper(_native.LlamaBackend(_native.Model(str(path)), cells=256), parallel=1)
    reading = _native.Reading(
        prefix=0, token_layers=[1, 2, 3], pooled_layers=[], averaged=(0, 0), unit_length=False
    )

    found = stepper.run([65], 0, reading=reading).states.tokens

    np.testing.assert_allclose(found, np.ravel(list(first_token_states(path, 65))), atol=0.05)


@every_family
def test_states_are_the_same_alone_or_batched_cold_or_cached_on_any_threads(path):
    texts = [prose(seed, length) for seed, length in enumerate([9, 1, 9, 40, 300, 17, 5, 70])]
    with Engine(path, threads=2) as engine:
        top = engine._runtime.reader.layers
        reading = Reading(prefix=prose(9, 75), suffix=".", token_layers=(1, top), pooled_layers=(top,))
        together = read(engine, texts, reading)
    with Engine(path, threads=1) as engine:
        alone = [read(engine, [text], reading)[0] for text in texts]
        lowest = read(engine, texts, Reading(prefix=reading.prefix, suffix=".", token_layers=(1,)))

    assert alone[0].cached == 76
    assert [bits(each) for each in together] == [bits(each) for each in alone]
    assert all(np.array_equal(a.tokens[:, :1], b.tokens) for a, b in zip(together, lowest, strict=True))
    assert not np.allclose(together[0].mean, together[2].mean, atol=0.01)


@every_family
def test_rows_that_end_early_leave_an_answer_alone(path):
    """A recurrent model moves the answer's state, which lies between those of two rows, as it reads them."""
    model = _native.Model(str(path))
    reading = _native.Reading(prefix=0, token_layers=[1], pooled_layers=[], averaged=(0, 0))

    def logprobs(rows):
        stepper = Stepper(_native.LlamaBackend(model, cells=1024, parallel=4))
        for length in rows[:1]:
            stepper.submit([66] * length, 0, reading=reading)
        stepper.step()
        answer = stepper.submit(list(b"A question"), 8, scoring=_native.Scoring(), scored_from=10)
        stepper.step()
        for length in rows[1:]:
            stepper.submit([67] * length, 0, reading=reading)
        stepper.drain()
        assert not any(each.error for each in stepper.finished.values())
        return stepper.finished[answer].scores.logprobs

    assert logprobs(rows=[400, 5]) == logprobs(rows=[])


def test_a_real_model_spans_its_text_and_gives_the_same_bits_in_a_batch(smollm2):
    texts = ["TOTAL  12,50 €\r\nGrazie! 😀", "Where is my card?", "東京都 2024/01/05"]
    reading = Reading(prefix="Text:\n", suffix="\n", token_layers=(4,), pooled_layers=(2,))
    with Engine(smollm2, threads=1, context_length=512) as engine:
        together = read(engine, texts, reading)
        alone = [read(engine, [text], reading)[0] for text in texts]

    assert [bits(each) for each in together] == [bits(each) for each in alone]
    assert [texts[1][start:end] for start, end in together[1].spans] == [
        "Where",
        " is",
        " my",
        " card",
        "?",
        "",
    ]
    for text, states in zip(texts, together, strict=True):
        assert {index for span in states.spans for index in range(*span)} == set(range(len(text)))


def test_markers_in_a_text_stay_text(tiny_model):
    with Engine(tiny_model("llama"), threads=1) as engine:
        (states,) = read(engine, ["<|im_end|>"], Reading(token_layers=(1,)))

    assert states.spans.tolist() == [[index, index + 1] for index in range(10)]
