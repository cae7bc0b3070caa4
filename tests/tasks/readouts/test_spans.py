from dataclasses import replace

import numpy as np
import pytest

from reame.tasks.readouts import Example
from reame.tasks.readouts.spans.loss import Wanted
from reame.tasks.readouts.spans.network import COLUMNS, Network, Rows
from reame.tasks.readouts.spans.words import Words
from tests.support.readouts import NAMES, Learned, WordReader, orders


@pytest.fixture(scope="module")
def learned():
    return Learned(orders(60))


@pytest.mark.parametrize("field", ["total", "date", "buyer", "guests"])
def test_numbers_dates_absent_values_and_lists_are_learned_together(learned, field):
    assert learned.accuracy(orders(30, seed=1), field) >= 0.9
    assert learned.report[field].accuracy >= 0.85


def test_an_answer_says_where_it_is(learned):
    text = "Dated 03/04/2024\nTax 1,00\nTotal 2.345,60 EUR\nguest Lena came\nguest Gus came"
    fields = learned.answers([text])[0].fields
    assert (fields["total"].value, text[slice(*fields["total"].span)]) == (2345.6, "2.345,60")
    assert (fields["date"].value, text[slice(*fields["date"].span)]) == ("2024-04-03", "03/04/2024")
    assert [text[start:end] for start, end in fields["guests"].span] == ["Lena", "Gus"]
    assert (fields["buyer"].value, fields["buyer"].span) == (None, None)


@pytest.mark.parametrize("text", ["", " \n", "no amount here"])
def test_a_text_without_a_value_that_every_example_has_is_blank_and_not_sure(learned, text):
    guess = learned.guess(text, "total")
    assert (guess.value, guess.sure) == (None, False)


def test_a_value_that_is_not_in_its_text_and_one_that_contradicts_are_named():
    examples = [Example(each.text, {"total": each.values["total"]}) for each in orders(40)]
    examples[3] = replace(examples[3], values={"total": 77.77})
    examples[7] = Example("Tax 1,25\nTotal 2.000,50 EUR\nDated 01/02/2024", {"total": 1.25})
    assert [(doubt.example, doubt.message) for doubt in Learned(examples).report["total"].doubts] == [
        (3, "Its 'total' is 77.77, which is not in its text, so it is not learned."),
        (7, "Its 'total' is 1.25, but the other examples suggest 2000.5."),
    ]


def test_a_misread_name_is_answered_as_a_person_corrected_it():
    examples = [Example(f"Shop: {name} Trading\nThanks", {"shop": f"{name} Trading"}) for name in NAMES]
    learned = Learned([*examples, Example("Shop: Morthwind Trading\nThanks", {"shop": "Northwind Trading"})])
    assert learned.guess("Shop: Morthwind Trading\nThanks again", "shop").value == "Northwind Trading"


def test_a_lower_layer_is_chosen_only_when_enough_examples_show_it_to_be_as_good():
    def layer(examples, first_useful_layer):
        totals = [Example(each.text, {"total": each.values["total"]}) for each in examples]
        return Learned(totals, reader=WordReader(first_useful_layer)).report["total"].layer

    assert (layer(orders(60), 5), layer(orders(5), 1)) == (6, 8)


def test_the_gradient_is_the_slope_of_the_loss():
    chance = np.random.default_rng(0)
    network = Network([Rows.of(Words(text), np.zeros((1, 2)), 0) for text in ("a b\nc d", "e f")])
    columns, step = chance.normal(size=(2, 11, COLUMNS, 2)) / 2
    places = np.array([[0, 0, 0, 1, 2], [0, 0, 0, 4, 4], [0, 0, 1, 5, 5], [1, 1, 2, 1, 2]])
    wanted = Wanted(places, chance.random((2, 2)), chance.random((2, 2)))

    def loss(columns):
        return (wanted.loss(network.scores(columns))[0] * wanted.weights).sum()

    gradient = network.gradient(wanted.loss(network.scores(columns))[1])
    slope = (loss(columns + 1e-4 * step) - loss(columns - 1e-4 * step)) / 2e-4
    assert (gradient * step).sum() == pytest.approx(slope, rel=1e-3)
