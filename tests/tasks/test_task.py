"""`engine.tasks`, as a program uses it."""

import asyncio
import json
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reame import Engine, GenerationError, RequestError
from reame.tasks import history, learner
from reame.tasks.store import TaskStore
from tests.support.server import wait_until
from tests.support.tasks import computed_by, held_fit, start, texts, tickets


def orders(count, first=0):
    return [
        (f"Order {'x' * (n % 4)} total {100 + 37 * n} due", {"total": str(100 + 37 * n), "note": None})
        for n in range(first, first + count)
    ]


def test_labels_are_learned_and_answered_alike_alone_and_together(mail):
    unseen = tickets(12, seed=1)
    answers = list(mail.map((text for text, _ in unseen), cache_prompt=False))
    assert [answer.values for answer in answers] == [values for _, values in unseen]
    assert [mail.answer(text, cache_prompt=False) for text, _ in unseen] == answers
    topic = answers[0]["topic"]
    assert (answers[0].text, topic.source, topic.span) == (topic.value, "learned", None)
    assert 0.5 < topic.confidence < 1
    report = mail.report()
    assert (report.version, report.examples) == (answers[0].version, 30)
    assert (report.fields["topic"].kind, report.fields["topic"].source) == ("label", "learned")
    assert report.fields["topic"].accuracy > 0.9


def test_a_copied_value_comes_with_its_span_and_survives_replay(engine):
    task = engine.tasks.open("orders")
    task.teach(orders(20))
    [(text, values)] = orders(1, first=21)
    answer = task.answer(text)
    assert json.loads(answer.text) == answer.values == values
    assert text[slice(*answer["total"].span)] == values["total"]
    assert computed_by(engine, lambda: task.answer(text)) == 0
    assert task.answer(text) == answer


def test_an_example_gets_what_was_taught_and_costs_nothing(engine, mail):
    first, second = texts(2)
    mail.teach([(first, {"topic": "account"})])
    mail.teach([(first, {"topic": "billing"}), (second, {"topic": "shipping"})], teacher=True)
    answers = []
    assert computed_by(engine, lambda: answers.extend(mail.map([first + "\r\n", second]))) == 0
    found = [(a.text, a["topic"].source, a["topic"].confidence, a.sure) for a in answers]
    assert found == [("account", "given", 1, True), ("shipping", "teacher", None, True)]


def test_a_stored_answer_follows_the_version(engine, mail):
    [text] = texts(1)
    before = mail.answer(text)
    assert mail.submit(text).result().timings.replayed
    assert not mail.submit(text, cache_salt="another").result().timings.replayed
    mail.teach([(example, "invoices") for example, values in tickets() if values["topic"] == "billing"])
    after = mail.answer(text)
    assert (before.text, after.text) == ("billing", "invoices")
    assert before.version != after.version == mail.version


def test_the_precision_decides_what_is_sure_and_the_history_counts_it(engine, mail, monkeypatch):
    monkeypatch.setattr(history, "_HOUR", math.inf)  # The turn of an hour would start another period.
    engine.tasks.open("mail", precision=0.999)
    assert not any(answer.sure for answer in mail.map(texts(6)))
    engine.tasks.open("mail", precision=0.8)
    sure = sum(answer.sure for answer in mail.map(texts(6)))
    assert sure >= 4
    assert not mail.answer("0123456789 ###").sure
    assert [(p.examples, p.answers, p.sure) for p in mail.summary().history] == [(30, 6, 0), (30, 7, sure)]


def test_a_contradiction_is_pointed_out_on_teaching_and_in_the_report(mail):
    taught = mail.teach([(texts(1)[0], {"topic": "shipping"})])
    [doubt] = mail.report().doubts
    assert (doubt.example, doubt.field, doubt.text) == (taught.ids[0], "topic", texts(1)[0])
    assert taught.notes == (f"Example 1: {doubt.message}",)
    assert "billing" in doubt.message


def test_a_value_that_is_not_in_its_text_is_named(engine):
    taught = engine.tasks.open("orders").teach([*orders(20), ("Order total 55 due", {"total": "7777"})])
    [note] = taught.notes
    assert note.startswith("Example 21: ")
    assert "7777" in note
    assert "text" in note


def test_one_label_only_is_named_and_holds_up_no_other_field(engine):
    task = engine.tasks.open("mail", fields=["topic"])
    [note] = task.teach(tickets(10, topics=["billing"])).notes
    assert "'topic'" in note
    assert "'billing'" in note
    with pytest.raises(RequestError) as refusal:
        task.answer("a refund")
    assert str(refusal.value) == note

    engine.tasks.open("mail", fields=["land"]).teach([(t, v | {"land": "IT"}) for t, v in tickets()])
    answer = task.answer(texts(1)[0])
    assert (answer.values, answer.sure) == ({"topic": "billing", "land": None}, False)
    assert answer["land"].problem == task.report().fields["land"].problem
    assert "'land'" in answer["land"].problem


def test_bad_calls_are_refused_by_name(engine, mail):
    for call, message in (
        (lambda: mail.answer(" "), "The text must be text, and not blank"),
        (lambda: mail.answer("text", temperature=1), "Invalid temperature"),
        (lambda: mail.remove(mail.examples()), "Name the examples by their ids"),
        (lambda: mail.map("one text"), "must be a list"),
        (lambda: list(mail.map(["fine", None])), "Text 2 must be text"),
        (lambda: engine.tasks.get("mail", tenant="other"), "There is no task 'mail'"),
        (lambda: engine.tasks.open("empty").answer("text"), "'empty' has no examples and no schema"),
    ):
        with pytest.raises(RequestError, match=message):
            call()


def test_the_async_forms_give_the_same(engine, mail):
    async def use():
        task = engine.tasks.open("other")
        await task.ateach(tickets())
        return (
            await task.aanswer(texts()[0]),
            [each async for each in task.amap(texts())],
            await task.areport(),
        )

    assert asyncio.run(use()) == (mail.answer(texts()[0]), list(mail.map(texts())), mail.report())


def test_a_copy_in_ram_answers_as_a_task_that_grew_step_by_step(reame_home, mail):
    for example in tickets(3, seed=5):
        mail.teach([example])
    with start(cache_mb=0) as other:
        copy = other.tasks.scratch(pickle.loads(pickle.dumps(mail.snapshot())))
        assert list(copy.map(texts())) == list(mail.map(texts()))
    assert [path.stem for path in reame_home.glob("tasks/*/*.sqlite")] == ["mail"]


def test_teaching_holds_up_neither_requests_nor_the_task_s_answers(engine, mail, monkeypatch):
    before = mail.version
    with ThreadPoolExecutor() as pool:
        with held_fit(monkeypatch) as waiting:
            teaching = pool.submit(mail.teach, tickets(3, seed=5))
            assert waiting.wait(60)
            assert engine.complete("Hello", max_tokens=2).usage.completion_tokens == 2
            assert mail.answer(texts()[0]).version == before
            assert not teaching.done()
        teaching.result()
    assert mail.answer(texts()[0]).version == mail.version != before


def test_the_last_fit_stands_in_for_another_process_s_teaching_but_not_after_a_removal(
    reame_home, mail, monkeypatch
):
    monkeypatch.setattr(learner, "_PATIENCE_SECONDS", 0.01)
    before, stored = mail.version, TaskStore(reame_home).get("mail")
    with held_fit(monkeypatch):
        added = stored.add(tickets(3, seed=5))
        assert mail.answer(texts()[0]).version == before
        stored.remove(added.ids[:1])
        waiting, abandoned = mail.submit(texts()[0]), mail.submit(texts()[0])
        abandoned.cancel()
        assert abandoned.result().finish_reason == "cancelled"
    assert waiting.result().answer.version == mail.version


def test_the_last_fit_does_not_stand_in_for_a_text_that_was_corrected(reame_home, mail, monkeypatch):
    monkeypatch.setattr(learner, "_PATIENCE_SECONDS", 0)
    [(text, _)] = tickets(1)
    with held_fit(monkeypatch) as waiting:
        TaskStore(reame_home).get("mail").add([(text, "shipping")])
        corrected = mail.submit(text)
        assert waiting.wait(60)
        assert mail.answer(texts()[0]).version != mail.version
    assert corrected.result().text == "shipping"


def test_a_fit_gives_way_to_requests_until_one_has_to_wait_for_it(engine, monkeypatch):
    reader, tiers, starving = engine._runtime.reader, [], threading.Event()

    def read(texts, reading, *, tier, **options):
        """As on a server that is never idle."""
        tiers.append(tier)
        stream = type(reader).read(reader, texts, reading, tier=tier, **options)
        if tier == "flex":
            starving.set()
            wait_until(lambda: task._learner._pace._attempt.cancelled)
        return stream

    monkeypatch.setattr(reader, "read", read)
    task = engine.tasks.open("mail")
    with ThreadPoolExecutor() as pool:
        teaching = pool.submit(task.teach, tickets())
        assert starving.wait(60)
        assert task.answer(texts()[0]).text == "billing"
        assert teaching.result().added == 30
    assert tiers == ["flex", "default", "default"]


def test_a_task_keeps_its_engine_open_until_that_is_closed():
    task = start(cache_mb=0).tasks.open("mail")
    task.teach(tickets())
    assert task.answer(texts()[0]).text == "billing"
    with start() as engine:
        task = engine.tasks.get("mail")
    with pytest.raises(GenerationError, match="closed"):
        task.answer("text")


@pytest.mark.parametrize("family", ["qwen35", "lfm2"])
def test_a_recurrent_model_learns_and_answers_alike_alone_and_together(tiny_model, family):
    unseen = [text for text, _ in orders(4, first=21)]
    with Engine(tiny_model(family), threads=1) as engine:
        said = engine.complete("Hello", max_tokens=4, temperature=0, cache_prompt=False).tokens
        task = engine.tasks.open("orders", instruction="Find the total.")
        task.teach((text, {"total": v["total"], "long": "xx" in text}) for text, v in orders(20))
        answers = list(task.map(unseen, cache_prompt=False))
        assert [task.answer(text, cache_prompt=False) for text in unseen] == answers
        assert [answer.values["total"] for answer in answers] == [v["total"] for _, v in orders(4, first=21)]
        assert engine.complete("Hello", max_tokens=4, temperature=0, cache_prompt=False).tokens == said


def test_the_most_varied_texts_cover_every_topic(engine):
    examples = tickets(60)
    chosen = engine.tasks.most_varied([text for text, _ in examples], 3)
    assert len({examples[index][1]["topic"] for index in chosen}) == 3
