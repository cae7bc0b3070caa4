import numpy as np
import pytest

import reame
from reame.reply import Piece
from tests.support.scripted import scripted_backend, scripted_engine

PROMPT = "one two three one two three one two"


def true_logprobs(tokens, **script):
    """A row for each token but the first, from the backend alone."""
    backend = scripted_backend(**script)
    rows = [backend.run([(token, position, 0, True)])[0] for position, token in enumerate(tokens[:-1])]
    logits = np.array(rows, np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.mark.parametrize("rewinds", [True, False])
def test_drafted_and_sampled_tokens_carry_the_models_own_values(rewinds):
    with scripted_engine(scripted_backend(memory=1, rewinds=rewinds)) as engine:
        reply = engine.complete(PROMPT, max_tokens=200, temperature=0.2, seed=1, top_k=2, logprobs=3)
    assert reply.timings.draft_n_accepted > 0
    expected = true_logprobs([*PROMPT.encode(), *reply.tokens], memory=1)[-200:]
    logprobs = reply.logprobs
    assert logprobs.tokens.tolist() == list(reply.tokens)
    assert logprobs.values == pytest.approx(expected[np.arange(200), logprobs.tokens], abs=1e-5)
    assert logprobs.top_values == pytest.approx(-np.sort(-expected)[:, :3], abs=1e-5)
    assert logprobs.top_tokens[:, 0].tolist() == expected.argmax(axis=1).tolist()


@pytest.mark.parametrize("rewinds", [True, False])
@pytest.mark.parametrize("replay", [True, False])
@pytest.mark.parametrize("max_tokens", [0, 3])
def test_a_prompt_is_scored_whole_even_when_it_is_cached(max_tokens, replay, rewinds):
    prompt = list(range(200))  # More than one pass has logits for.
    asked = {"max_tokens": max_tokens, "temperature": 0, "logprobs": 1, "prompt_logprobs": True}
    with scripted_engine(scripted_backend(rewinds=rewinds), replay=replay) as engine:
        first, second = (engine.complete(prompt, **asked) for _ in range(2))
    tokens = [*prompt, *first.tokens]
    assert first.logprobs == second.logprobs
    assert first.logprobs.tokens.tolist() == tokens
    assert np.isnan(first.logprobs.values[0])
    expected = true_logprobs(tokens)[np.arange(len(tokens) - 1), tokens[1:]]
    assert first.logprobs.values[1:] == pytest.approx(expected, abs=1e-5)


def test_a_prompt_of_one_token_has_one_empty_row():
    with scripted_engine() as engine:
        logprobs = engine.complete("a", max_tokens=0, logprobs=2, prompt_logprobs=True).logprobs
    assert logprobs.top_tokens.tolist() == [[-1, -1]]


def test_streamed_pieces_join_to_the_reply_and_survive_a_restart():
    asked = {"max_tokens": 40, "temperature": 0, "logprobs": 2, "prompt_logprobs": True}
    with scripted_engine() as engine:
        generation = engine.stream(PROMPT, **asked)
        assert Piece.join(list(generation.pieces())) == generation.result().piece
    with scripted_engine() as engine:
        replayed = engine.complete(PROMPT, **asked)
    assert replayed.timings.replayed
    assert replayed.piece == generation.result().piece


def test_a_reply_stored_without_scores_does_not_answer_a_request_for_them():
    with scripted_engine() as engine:
        assert engine.complete(PROMPT, max_tokens=2, temperature=0).logprobs is None
        assert engine.complete(PROMPT, max_tokens=2, temperature=0, logprobs=0).logprobs.top_tokens.shape == (
            2,
            0,
        )
        with pytest.raises(reame.RequestError, match="logprobs"):
            engine.complete(PROMPT, logprobs=21)
