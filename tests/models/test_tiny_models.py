import numpy as np
import pytest

from reame import _native
from tests.support.scripted import chat_tokens
from tests.support.tiny_models import BOS, FAMILIES, IM_END, IM_START, WINDOW, write_tiny_model


def last_logits(model, tokens):
    backend = _native.LlamaBackend(model, cells=256, threads=1)
    return backend.run([(token, at, 0, at == len(tokens) - 1) for at, token in enumerate(tokens)])[0]


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_are_finite_and_depend_on_distant_history(tiny_model, family):
    model = _native.Model(str(tiny_model(family)))
    rest = np.random.default_rng(0).integers(256, size=3 * WINDOW).tolist()

    first, again, other = (last_logits(model, [BOS, token, *rest]) for token in (1, 1, 2))

    assert np.isfinite(first).all()
    assert np.array_equal(first, again)
    assert np.abs(first - other).max() > 0.1


def test_a_token_is_a_byte_and_chats_are_chatml(tiny_model):
    tokenizer = _native.Tokenizer(_native.Model(str(tiny_model("llama"))))
    text = "naïve\t\xad\xa0 ☃\x7f"
    assert tokenizer.encode(text) == [BOS, *text.encode()]
    expected = [BOS, IM_START, *b"user\nhi", IM_END, *b"\n", IM_START, *b"assistant\n"]
    assert chat_tokens(tokenizer, [("user", "hi")]) == expected


def test_the_seed_decides_the_weights(tmp_path):
    first, again, other = (write_tiny_model(tmp_path / "m", "llama", seed).read_bytes() for seed in (0, 0, 1))
    assert first == again != other
