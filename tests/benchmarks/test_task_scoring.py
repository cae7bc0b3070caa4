import pytest

from benchmarks.tasks import baselines, scoring

TRUTHS = [{"time": "7 p.m.", "name": None}, {"time": "8", "name": "Ada"}, {"time": None, "name": None}]
ANSWERS = [{"time": "7 PM", "name": None}, {"time": "9", "name": "Ada"}, {"time": "3"}]


def test_a_wrong_value_costs_both_precision_and_recall():
    assert scoring.accuracy(ANSWERS, TRUTHS) == pytest.approx(4 / 6)
    assert scoring.f1(ANSWERS, TRUTHS) == pytest.approx((2 / 5 + 1) / 2)
    assert scoring.absent_filled(ANSWERS, TRUTHS) == pytest.approx(1 / 3)


def test_tfidf_copies_the_nearest_value_only_if_the_text_has_it():
    examples = [
        ("pay Ada now", {"kind": "pay", "name": "Ada"}),
        ("call Gus", {"kind": "call", "name": "Gus"}),
    ]
    answers = baselines.tfidf(examples, {"kind": "label", "name": "value"}, ["pay Ada", "call Jun"])
    assert answers == [{"kind": "pay", "name": "Ada"}, {"kind": "call", "name": None}]
