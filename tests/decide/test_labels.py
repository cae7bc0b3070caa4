import asyncio

import numpy as np
import pytest

import reame
from tests.support.scripted import ByteTokenizer, chat_tokens, scripted_backend, scripted_engine

PROMPT = "A ticket whose text is long enough to be worth sharing.\n"
LABELS = ["bug", "bug report", "billing", "x", "y"]


def chance_of(continuation):
    tokens = [*PROMPT.encode(), *continuation.encode()]
    rows = scripted_backend().run([(token, at, 0, at >= len(PROMPT) - 1) for at, token in enumerate(tokens)])
    shares = [np.exp(row - np.logaddexp.reduce(row.astype(float))) for row in rows]
    return np.prod([share[token] for share, token in zip(shares, continuation.encode(), strict=False)])


@pytest.mark.parametrize("rewinds", [True, False])
def test_labels_of_several_tokens_and_with_a_common_start_get_their_true_shares(rewinds):
    backend = scripted_backend(rewinds=rewinds)
    with scripted_engine(backend) as engine:
        found = engine.classify(PROMPT, LABELS)
    chances = {label: chance_of(label) for label in LABELS}
    chances["bug"] -= chance_of("bug ")
    total = sum(chances.values())
    for label, chance in chances.items():
        assert found.probabilities[label] == pytest.approx(chance / total, rel=1e-3, abs=0)
    assert [found.label, found.runner_up] == sorted(chances, key=chances.get, reverse=True)[:2]
    assert found.confidence == found.probabilities[found.label]
    assert sum(backend.passes) <= len(PROMPT) + len("bug repor") + len("?billin")


def test_labels_of_one_token_take_the_prefill_and_nothing_more():
    backend = scripted_backend()
    with scripted_engine(backend) as engine:
        asyncio.run(engine.aclassify(PROMPT, ["a", "b", "c"]))
    assert backend.passes == [len(PROMPT)]


def test_a_classification_is_replayed_and_its_label_is_the_text():
    with scripted_engine() as engine:
        first, second = (engine.complete(PROMPT, labels=LABELS) for _ in range(2))
        other = engine.complete(PROMPT, labels=LABELS[:3])
    assert (second.timings.replayed, other.timings.replayed) == (True, False)
    assert second.classification == first.classification
    assert first.text == first.classification.label
    assert first.usage.prompt_tokens == len(PROMPT)


@pytest.mark.parametrize(
    ("system", "shown"),
    [
        (None, "Answer with exactly one of these labels: up, down."),
        ("Be fair.", "Be fair.\n\nAnswer with exactly one of these labels: up, down."),
        ("Say up or down.", "Say up or down."),
    ],
)
def test_a_chat_is_told_the_labels_ahead_of_the_document(system, shown):
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": "Row"}]
    tokens = chat_tokens(ByteTokenizer(), [("system", shown), ("user", "Row")])
    with scripted_engine() as engine:
        assert engine.classify(messages, ["up", "down"]) == engine.classify(tokens, ["up", "down"])


@pytest.mark.parametrize(
    "asked",
    [
        {"labels": []},
        {"labels": ["a"]},
        {"labels": "ab"},
        {"labels": ["a", "a"]},
        {"labels": ["a", ""]},
        {"labels": ["a", "b"], "conclave": 3},
        {"labels": ["a", "b"], "schema": {}},
    ],
)
def test_labels_that_leave_no_choice_are_refused(asked):
    with scripted_engine() as engine, pytest.raises(reame.RequestError) as refusal:
        engine.classify(PROMPT, **asked)
    assert refusal.value.param == "labels"


def test_a_label_that_would_not_fit_the_context_is_refused():
    with scripted_engine(scripted_backend(cells=64)) as engine, pytest.raises(reame.RequestError) as refusal:
        engine.classify(PROMPT, ["a", "b" * 20])
    assert refusal.value.code == "context_length_exceeded"
