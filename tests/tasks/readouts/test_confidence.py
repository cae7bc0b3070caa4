import random
import string

import numpy as np
import pytest

from reame.tasks.readouts import Example
from reame.tasks.readouts.confidence import HeldOut
from tests.support.readouts import Learned, tickets


def overconfident(count, seed):
    chance = np.random.default_rng(seed)
    odds = chance.normal(4, 4, count)
    return 1 / (1 + np.exp(-odds)), chance.random(count) < 1 / (1 + np.exp(-odds / 2))


def test_confidence_is_how_often_such_answers_are_right():
    held_out = HeldOut(*overconfident(3000, 0))
    assert held_out.confidence(1 / (1 + np.exp(-2))) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.04)


@pytest.mark.parametrize("precision", [0.9, 0.95])
def test_sure_answers_to_new_texts_are_as_precise_as_was_asked(precision):
    chances, right = overconfident(20_000, 99)
    sure = [chances >= HeldOut(*overconfident(300, seed)).threshold(precision) for seed in range(20)]
    assert np.mean(sure) > 0.25
    assert sum(right[each].sum() for each in sure) / np.sum(sure) >= precision


def test_equal_chances_are_sure_together_or_not_at_all():
    assert HeldOut(np.full(100, 0.9), np.arange(100) < 60).sure(0.95) == 0


def test_nothing_is_sure_with_too_few_examples():
    learned, texts = Learned(tickets(15)), [example.text for example in tickets(15, seed=1)]
    assert not any(answer.fields["topic"].sure for answer in learned.answers(texts))
    assert any(answer.fields["topic"].sure for answer in learned.answers(texts, precision=0.8))


def test_a_text_unlike_every_example_is_never_sure():
    texts = ["invoice charge refund payment please help", "invoice bake the bread for an hour in a hot oven"]
    usual, strange = Learned(tickets(90)).answers(texts)
    assert usual.fields["topic"].sure
    assert not strange.familiar
    assert not strange.fields["topic"].sure


@pytest.mark.parametrize("field", ["label", "value"])
def test_near_copies_do_not_vouch_for_each_other(field):
    chance = random.Random(0)
    texts = [["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(5)] for _ in range(24)]
    values = [chance.choice(words if field == "value" else ["yes", "no", "later"]) for words in texts]
    examples = [
        Example(" ".join(words) + ending, {field: value})
        for ending in ("", " Thanks.")
        for words, value in zip(texts, values, strict=True)
    ]
    report = Learned(examples).report[field]
    assert (report.examples, report.sure_share) == (48, 0)
    assert report.accuracy < 0.6
