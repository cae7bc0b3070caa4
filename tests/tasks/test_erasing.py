"""What goes with an example or a task: all that was computed from it, on disk and in running engines."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reame import RequestError
from reame.memory.erasure.log import Erasure
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope, hash_tag
from reame.tasks.store import TaskStore
from tests.memory.helpers import flush, traces
from tests.support.server import wait_until
from tests.support.tasks import SECRET, computed_by, held_fit, start, states_on_disk, texts, tickets


def states_in_ram(engine):
    return engine._runtime.memory.tiers.ram.states.totals().entries


@pytest.mark.parametrize("by", ["this process", "another"])
def test_forgetting_takes_an_example_and_all_that_was_fitted_from_it(engine, mail, by):
    scratch = engine.tasks.scratch(mail.snapshot())
    for task in (mail, scratch):
        task.teach([SECRET])
        task.teach([SECRET], user="ann")
        assert task.answer(f"{SECRET[0]}!").text == "Quixotic"
    flush(engine)
    before = states_on_disk()
    if by == "another":
        Maintenance.of(None).erase(Scope(tag=hash_tag("ann")))
        wait_until(lambda: mail._learner.fit is None)
    else:
        assert engine.forget("ann")["examples"] == 1
    flush(engine)
    assert traces("Quixotic") == traces("Zyxwv qponm") == []
    assert states_on_disk() == 30 < before
    for task in (mail, scratch):
        assert task.answer(f"{SECRET[0]}!").text != "Quixotic"
        assert task.summary().examples == 30


@pytest.mark.parametrize("way", ["tag", "id"])
def test_an_example_that_goes_while_it_is_fitted_leaves_nothing(engine, mail, monkeypatch, way):
    with ThreadPoolExecutor() as pool:
        with held_fit(monkeypatch) as waiting:
            teaching = pool.submit(mail.teach, [SECRET], user="ann")
            assert waiting.wait(60)
            engine.forget("ann") if way == "tag" else mail.remove(mail.examples()[-1].id)
        teaching.result()
    flush(engine)
    assert states_on_disk() == 30
    assert traces("Quixotic") == []
    assert mail.answer(SECRET[0]).text != "Quixotic"


@pytest.mark.parametrize("by", ["this process", "another"])
def test_deleting_a_task_takes_all_of_it(reame_home, engine, mail, by):
    mail.answer(texts()[0])
    engine.tasks.scratch(mail.snapshot()).teach([SECRET])
    flush(engine)
    (engine.tasks if by == "this process" else TaskStore(reame_home)).delete("Mail")
    with pytest.raises(RequestError, match="There is no task 'mail'"):
        mail.answer(texts()[0])
    assert states_on_disk() == 0
    assert traces("billing") == []
    assert engine.tasks.open("mail").summary().history == ()


@pytest.mark.parametrize("by", ["this process", "another"])
def test_removing_an_example_takes_its_states_and_read_outs_and_no_other_state(reame_home, engine, mail, by):
    ids = mail.teach([SECRET]).ids
    assert mail.answer(f"{SECRET[0]}!").text == "Quixotic"
    flush(engine)
    if by == "another":
        TaskStore(reame_home).delete_examples("mail", ids)
        wait_until(lambda: mail._learner.fit is None)
    else:
        mail.remove(iter(ids))
        assert mail._learner.fit is None
    flush(engine)
    assert traces("Quixotic") == traces("Zyxwv qponm") == []
    assert states_on_disk() == states_in_ram(engine) == 30
    assert computed_by(engine, mail.report) < 100  # The labels' names.


def test_removing_many_examples_is_one_erasure_and_keeps_the_history(engine, mail):
    mail.answer(texts()[0])
    mail.remove(example.id for example in mail.examples(limit=9))
    assert states_on_disk() == states_in_ram(engine) == 0
    assert len(Maintenance.of(None).erasures.read_from(0)[0]) == 1
    assert [period.answers for period in mail.summary().history] == [1]


@pytest.mark.parametrize(("tagged", "left"), [(1, 2 * 19), (9, 0)])
def test_a_tag_given_with_no_model_reaches_the_older_states_of_every_model(reame_home, tagged, left):
    with start() as engine:
        engine.tasks.open("mail").teach(tickets(20))
    with start(numerics="other") as engine:
        engine.tasks.get("mail").report()
        flush(engine)
        TaskStore(reame_home).get("mail").add(tickets(20)[:tagged], user="ann")
        assert Maintenance.of(None).erase(Scope(tag=hash_tag("ann")))["examples"] == tagged
        assert states_on_disk() == left
        wait_until(lambda: states_in_ram(engine) == left // 2)


def test_a_damaged_task_holds_up_no_erasure_from_another_node(reame_home, caplog):
    store = TaskStore(reame_home)
    for name in "ab":
        store.open(name).add([SECRET], user="ann")
    [path] = reame_home.glob("tasks/*/a.sqlite")
    path.write_bytes(bytes(100) + path.read_bytes()[100:])
    store.catch_up(Erasure(Scope(tag=hash_tag("ann")), at=2e10, relayed=True))
    assert store.get("b").examples() == []
    assert "'a' is damaged" in caplog.text


@pytest.mark.parametrize("what", ["an example", "the task"])
def test_a_crash_before_the_erasure_leaves_no_states(reame_home, engine, mail, monkeypatch, what):
    ids = mail.teach([SECRET]).ids
    flush(engine)
    monkeypatch.setattr(Maintenance, "erase", lambda *_: 1 / 0)
    store = TaskStore(reame_home)
    with pytest.raises(ZeroDivisionError):
        store.delete("mail") if what == "the task" else store.delete_examples("mail", ids)
    assert states_on_disk() == (0 if what == "the task" else 30)
