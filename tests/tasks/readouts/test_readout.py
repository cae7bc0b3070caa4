import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from reame.tasks.readouts import Example, Readout, most_varied
from reame.tasks.readouts.blas import one_thread
from tests.support.readouts import TOPICS, Learned, WordReader, orders, tickets


def mixed(count, seed=0):
    return [
        Example(f"{ticket.text}\n{order.text}", {**ticket.values, "total": order.values["total"]})
        for ticket, order in zip(tickets(count, seed), orders(count, seed), strict=True)
    ]


TEXTS = [example.text for example in mixed(12, seed=1)]


@pytest.fixture(scope="module")
def learned():
    return Learned(mixed(30))


def test_a_label_and_a_value_come_from_one_reading_alone_as_in_a_batch(learned):
    answers = learned.answers(TEXTS)
    assert answers == [learned.answers([text])[0] for text in TEXTS]
    assert min(learned.accuracy(mixed(12, seed=1), field) for field in ("topic", "total")) > 0.8


def test_fitting_again_gives_the_same_bits(learned):
    assert Learned(mixed(30)).answers(TEXTS) == learned.answers(TEXTS)


def test_a_stored_readout_answers_and_reports_the_same(learned):
    restored = Readout.from_bytes(learned.readout.to_bytes())
    assert WordReader().answer(restored, TEXTS) == learned.answers(TEXTS)
    assert restored.report() == learned.report
    assert restored.fields == learned.readout.fields


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:999] + b"????" + data[1003:]]
)
def test_damaged_bytes_are_refused(learned, damage):
    with pytest.raises(ValueError):
        Readout.from_bytes(damage(learned.readout.to_bytes()))


def test_an_added_example_is_learned_with_the_settings_that_were_chosen(learned):
    added = Example("cancel my plan\nTotal 1.000,00 EUR\nTo pay 17,25", {"topic": "leaving", "total": 17.25})
    extended = Learned([*mixed(30), added], previous=learned.readout)
    assert extended.readout.chosen_from == 30
    assert [report.examples for report in extended.report.values()] == [31, 31]
    assert {
        name: guess.value for name, guess in extended.answers([added.text])[0].fields.items()
    } == added.values
    assert extended.accuracy(mixed(12, seed=1), "total") > 0.8


def test_settings_are_chosen_again_when_the_examples_have_grown():
    assert Learned(tickets(40), previous=Learned(tickets(30)).readout).readout.chosen_from == 40


def test_nothing_is_kept_of_an_example_that_was_removed(learned):
    assert Learned(mixed(30)[1:], previous=learned.readout).answers(TEXTS) == Learned(mixed(30)[1:]).answers(
        TEXTS
    )


def test_the_nearest_example_is_known_even_where_every_field_is_generated():
    examples = [
        Example(each.text, {"reply": f"We will look into case {n} soon"}) for n, each in enumerate(tickets(9))
    ]
    (answer,) = Learned(examples).answers([examples[4].text])
    assert (answer.fields, answer.nearest) == ({}, 4)


def test_one_example_promises_nothing():
    learned = Learned([Example("Total 5.00", {"total": "5.00"})])
    assert learned.report["total"].accuracy is None
    assert not learned.guess("Total 7.00", "total").sure


def test_the_most_varied_rows_cover_rare_kinds_and_skip_repeats():
    examples = tickets(200, topics=["billing"]) + tickets(20, topics=["shipping", "account"])
    chosen = most_varied([example.text for example in examples], 6)
    assert len(set(chosen)) == 6
    assert {examples[index].values["topic"] for index in chosen} == set(TOPICS)
    assert most_varied(["a", "", "A ", "b"]) == [0, 3]


def test_fits_that_overlap_stay_on_one_thread_until_the_last_has_ended():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = threads()
        with one_thread:
            with one_thread:
                pass
            assert threads() == {1}
        assert threads() == before
