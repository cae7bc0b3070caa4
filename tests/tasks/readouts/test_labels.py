import random
from dataclasses import replace

import numpy as np
import pytest

from reame.errors import RequestError
from reame.tasks.readouts import Example
from reame.tasks.readouts.labels import fitting
from reame.tasks.readouts.labels.ridge import ridge
from tests.support.readouts import TOPICS, Learned, WordReader, tickets


def schema(**field):
    return {"properties": {"topic": field}}


def test_labels_are_learned_and_the_report_says_how_well():
    learned = Learned(tickets(60))
    assert learned.accuracy(tickets(30, seed=1), "topic") == 1
    report = learned.report["topic"]
    assert (report.examples, report.accuracy, report.doubts) == (60, 1, ())
    assert report.sure_share > 0.9


def test_the_lowest_layer_that_is_as_good_is_chosen():
    learned = Learned(tickets(45), reader=WordReader(first_useful_layer=7))
    assert learned.readout.layout.layers[:3] == (4, 6, 8)
    assert learned.report["topic"].layer == 8
    assert learned.readout.reading.pooled_layers == (8,)


def test_tfidf_is_chosen_where_the_states_say_nothing():
    learned = Learned(tickets(45), reader=WordReader(first_useful_layer=99))
    assert "TF-IDF" in learned.report["topic"].features
    assert learned.accuracy(tickets(30, seed=1), "topic") > 0.9


def test_a_label_with_no_example_wins_by_its_name_but_is_not_sure():
    learned = Learned(tickets(60), schema(enum=[*TOPICS, "job_application"]))
    guess = learned.guess("please help my job application", "topic")
    assert (guess.value, guess.sure) == ("job_application", False)
    assert learned.accuracy(tickets(30, seed=1), "topic") == 1


def test_one_label_only_is_named():
    with pytest.raises(RequestError, match="'topic' has only one label, 'billing'") as raised:
        Learned(tickets(5, topics=["billing"]))
    assert raised.value.param == "topic"


def test_a_label_that_the_schema_lacks_is_pointed_out():
    learned = Learned([*tickets(9), Example("hello", {"topic": "biling"})], schema(enum=list(TOPICS)))
    (doubt,) = learned.report["topic"].doubts
    assert doubt.example == 9
    assert "'biling', which is not among" in doubt.message


def test_a_blank_label_is_not_an_example():
    assert Learned([*tickets(9), Example("hello", {"topic": ""})]).report["topic"].examples == 9


def test_an_example_that_contradicts_the_rest_is_pointed_out():
    examples = tickets(90)
    examples[30] = replace(examples[30], values={"topic": "account"})
    (doubt,) = Learned(examples).report["topic"].doubts
    assert doubt.example == 30
    assert doubt.message == "Its 'topic' is 'account', but the other examples suggest 'billing'."


@pytest.mark.parametrize(("person", "teacher"), [("billing", "account"), ("account", "billing")])
def test_a_person_outranks_a_teacher(person, teacher):
    by_teacher = Example("cancel everything", {"topic": teacher}, frozenset({"topic"}))
    examples = [*tickets(30), by_teacher, Example("cancel everything", {"topic": person}), by_teacher]
    assert Learned(examples).guess("cancel everything", "topic").value == person


@pytest.mark.parametrize("written", [list, "; ".join])
def test_several_tags_are_answered_as_the_examples_write_them(written):
    def tagged(count, seed):
        chance = random.Random(seed)
        tags = [sorted(chance.sample(list(TOPICS), chance.randint(1, 2))) for _ in range(count)]
        texts = [" ".join(word for tag in each for word in chance.sample(TOPICS[tag], 4)) for each in tags]
        return [Example(text, {"topic": written(each)}) for text, each in zip(texts, tags, strict=True)]

    assert Learned(tagged(80, 0)).accuracy(tagged(30, 1), "topic") > 0.9


def test_many_examples_are_compared_with_a_bounded_number_that_keeps_rare_labels(monkeypatch):
    monkeypatch.setattr(fitting, "LANDMARKS", 30)
    monkeypatch.setattr(fitting, "_CHOOSING_EXAMPLES", 50)
    learned = Learned(tickets(200, topics=["billing", "shipping"]) + tickets(4, topics=["account"]))
    assert len(learned.readout.neighbours.examples) == 30
    assert learned.report["topic"].examples == 204
    assert learned.accuracy(tickets(30, seed=1), "topic") > 0.9


@pytest.mark.parametrize("landmarks", [np.arange(12), np.array([1, 4, 5, 9])])
def test_a_left_out_score_is_that_of_a_fit_in_which_the_row_has_no_weight(landmarks):
    chance = np.random.default_rng(0)
    points, targets, weights = (
        chance.normal(size=(12, 20)),
        chance.normal(size=(12, 2)),
        0.5 + chance.random(12),
    )
    kernel = points @ points[landmarks].T
    group = [1, 2, 7]
    left_out = ridge(kernel, landmarks, targets, weights, 0.5, [np.array(group)]).left_out
    for row in range(12):
        is_out = np.isin(np.arange(12), group if row in group else row)
        without = ridge(kernel, landmarks, targets, np.where(is_out, 1e-9, weights), 0.5, [])
        np.testing.assert_allclose(left_out[row], kernel[row] @ without.coefficients, atol=1e-4)
