"""Examples are kept, corrected and erased with no model loaded."""

import datetime
import decimal

import numpy as np
import pydantic
import pytest

from reame import RequestError
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope, hash_tag
from reame.tasks import examples as limits
from reame.tasks import store as store_module
from reame.tasks.report import Doubt, Period, Report
from reame.tasks.store import TaskStore
from reame.tasks.stored import StoredTask
from tests.support.server import files_holding


@pytest.fixture
def store(reame_home):
    return TaskStore(reame_home)


def contents(task):
    return [(example.text, example.values) for example in task.examples()]


def test_the_same_text_is_corrected_in_its_place_however_it_was_saved(store):
    task = store.open("mail")
    task.add([("Caf\u00e9\nopen", {"topic": "shop", "urgent": True}), ("second", {"topic": "other"})])
    taught = task.add([(" Cafe\u0301\r\nopen\n", {"Topic": "food"}), ("second", {"topic": "other"})])
    assert (taught.added, taught.corrected, taught.unchanged) == (0, 1, 1)
    assert contents(task) == [
        ("Caf\u00e9\nopen", {"topic": "food", "urgent": True}),
        ("second", {"topic": "other"}),
    ]


def test_a_person_outranks_a_teacher_field_by_field(store):
    task = store.open("mail", fields=["topic", "mood"])
    task.add([("text", {"topic": "mine"})])
    task.add([("text", {"topic": "theirs", "mood": "calm"})], teacher=True)
    [example] = task.examples()
    assert (example.values, example.by_teacher) == ({"topic": "mine", "mood": "calm"}, {"mood"})
    assert task.summary().model_labelled == 1
    assert task.add([("text", {"mood": "calm"})]).corrected == 1
    assert task.add([("text", {"mood": "angry"})], teacher=True).unchanged == 1
    assert task.summary().model_labelled == 0


def test_the_version_follows_all_that_shapes_an_answer_and_nothing_else(store):
    task = store.open("mail")
    versions = [task.revision()[0]]
    for change in (
        lambda: task.add([("one", "a"), ("two", "b")]),
        lambda: task.add([("two", "a")]),
        lambda: task.define(precision=0.9),
        lambda: task.define(instruction="Sort the mail."),
        lambda: task.remove(task.examples()[0].id),
    ):
        change()
        versions.append(task.revision()[0])
    assert len(set(versions)) == len(versions)
    task.add([("two", "a")], user="ann")
    task.define(metadata={"prompt": "{text}"})
    assert task.revision()[0] == versions[-1] == StoredTask.in_ram("copy", task.snapshot()).revision()[0]


def test_values_from_pandas_and_pydantic_are_kept_as_json(store):
    class Receipt(pydantic.BaseModel):
        day: datetime.date | None
        total: decimal.Decimal

    task = store.open("receipts", schema=Receipt)
    task.add(
        [
            ("one", Receipt(day=datetime.date(2024, 3, 1), total=decimal.Decimal("9.00"))),
            ("two", {"day": float("nan"), "total": np.int64(4)}),
        ]
    )
    assert contents(task) == [
        ("one", {"day": "2024-03-01", "total": "9.00"}),
        ("two", {"day": None, "total": 4}),
    ]


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (
            ("text", {"totl": "1"}),
            "Example 2 has the unknown field 'totl'. The task's fields are 'total', 'date'",
        ),
        (("text", "9.00"), "Example 2 must name its values"),
        (("text", {}), "Example 2 has no values"),
        (("text", {"total": "1", "Total": "2"}), "Example 2 has the field 'total' twice"),
        ((" \n", {"total": "1"}), "example 2 must be text, and not blank"),
        (("\ud800", {"total": "1"}), "example 2 is not valid Unicode"),
        (("x" * 200_001, {"total": "1"}), "200,001 characters, and may have 200,000"),
        (("text", {"total": "1" * 50_000}), "example 2 pass 50,000 characters"),
        (("text", {"total": object()}), "example 2 cannot be JSON"),
        ("text", "Example 2 must be a pair"),
    ],
    ids=range(10),
)
def test_a_bad_example_is_named_and_none_of_its_lot_is_stored(store, example, message):
    task = store.open("receipts", fields=["total", "date"])
    with pytest.raises(RequestError, match=message):
        task.add([("good", {"total": "1"}), example])
    assert task.examples() == []


def test_the_first_examples_fix_the_fields_and_more_can_be_declared(store):
    task = store.open("mail")
    task.add([("one", {"topic": "a"}), ("two", {"mood": "b"})])
    with pytest.raises(RequestError, match="unknown field 'sender'"):
        task.add([("one", {"sender": "ann"})])
    store.open("MAIL", fields=["sender"]).add([("one", {"sender": "ann"})])
    assert task.definition().fields == ("topic", "mood", "sender")


def test_limits_refuse_and_lose_nothing(store, monkeypatch):
    monkeypatch.setattr(limits, "MOST_EXAMPLES", 2)
    monkeypatch.setattr(store_module, "MOST_TASKS", 1)
    task = store.open("mail")
    task.add([("one", "a"), ("two", "b")])
    with pytest.raises(RequestError, match="A task holds 2 examples"):
        task.add([("one", "changed"), ("three", "c")])
    with pytest.raises(RequestError, match="Delete one first"):
        store.open("another")
    assert contents(task) == [("one", {"label": "a"}), ("two", {"label": "b"})]


@pytest.mark.parametrize(
    "name", ["", "..", "../up", "a/b", "/abs", "a\\b", ".hidden", "a\0", "a\n", "x" * 51, None]
)
def test_a_name_cannot_leave_its_folder(store, reame_home, name):
    for use in (store.open, store.get, store.delete):
        with pytest.raises(RequestError, match="A task's name has"):
            use(name)
    assert list(reame_home.parent.iterdir()) == []


@pytest.mark.parametrize(
    "given", [{"precision": 1.5}, {"schema": {"type": "string"}}, {"fields": "total"}, {"x": 1}]
)
def test_a_bad_definition_makes_no_task(store, given):
    with pytest.raises(RequestError, match=f"Invalid {next(iter(given))}"):
        store.open("mail", **given)
    assert store.list() == []


def test_tenants_are_apart(store):
    store.open("mail", "../ann").add([("Ann's", "a")], user="u")
    store.open("mail", "bob").add([("Bob's", "b")], user="u")
    assert store.list() == []
    assert store.erase(Scope(tenant="bob", tag=hash_tag("u"))) == 1
    store.delete("mail", "bob")
    with pytest.raises(RequestError, match="There is no task 'mail'"):
        store.get("mail", "bob")
    assert contents(store.get("mail", "../ann")) == [("Ann's", {"label": "a"})]


def test_forgetting_leaves_no_trace_and_clearing_the_cache_takes_nothing(store, reame_home):
    task = store.open("mail")
    task.add([(f"harmless {number} " * 20, "a") for number in range(100)])
    [secret] = task.add([("Ann's secret", "private-label")], user="ann").ids
    task.add([("Ann's secret", "private-label")], user="bob")
    doubt = Doubt(example=secret, field="label", text="Ann's secret", message="It is odd.")
    report = Report(version=task.revision()[0], model="m", examples=101, fields={}, doubts=(doubt,))
    task.keep_report(report)
    Maintenance.of(None).erase(Scope())
    assert (task.summary().examples, task.summary().report) == (101, report)
    assert Maintenance.of(None).erase(Scope(tag=hash_tag("ann")))["examples"] == 1
    task.keep_report(report)
    assert task.summary().examples == 100
    assert files_holding(reame_home, "secret") == files_holding(reame_home, "private-label") == []


def test_examples_come_in_pages_and_go_by_their_ids(store):
    task = store.open("mail")
    ids = task.add([(f"text {number}", "a") for number in range(5)]).ids
    assert [example.id for example in task.examples(after=ids[1], limit=2)] == [*ids[2:4]]
    with pytest.raises(RequestError, match="There is no example 'ex_0'"):
        task.remove([ids[0], "ex_0"])
    task.remove(ids[1:4])
    assert [example.id for example in task.examples()] == [ids[0], ids[4]]


def test_the_history_adds_up_and_keeps_its_latest_periods(store):
    task = store.open("mail")
    for _ in range(2):
        task.count_answers(
            {(n, "v"): Period(started_at=n, examples=0, answers=3, sure=1) for n in range(205)}
        )
    history = task.summary().history
    assert (len(history), history[-1]) == (200, Period(started_at=204, examples=0, answers=6, sure=2))
