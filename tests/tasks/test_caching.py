"""States and read-outs are caches, which are rebuilt from the examples."""

import sqlite3
from contextlib import closing

import pytest

from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope
from reame.tasks import example_states, readouts, tasks
from tests.memory.helpers import files, flush, traces
from tests.support.server import wait_until
from tests.support.tasks import SECRET, computed_by, start, states_on_disk, texts, tickets


def teach_and_close(**settings):
    with start(**settings) as engine:
        task = engine.tasks.open("mail")
        task.teach(tickets())
        return list(task.map(texts(), cache_prompt=False))


def test_a_restart_computes_and_fits_nothing_and_one_more_example_only_itself(monkeypatch):
    answers = teach_and_close()
    with start() as engine:
        task = engine.tasks.get("mail")
        with monkeypatch.context() as patch:
            patch.delattr(readouts, "fit")
            assert computed_by(engine, task.report) == 0
            assert list(task.map(texts())) == answers
        assert 0 < computed_by(engine, lambda: task.teach([("a refund", "billing")])) < 40


@pytest.mark.parametrize("change", ["damage", "numerics", "cleared"])
def test_what_cannot_be_used_is_rebuilt_from_the_examples(reame_home, change):
    answers = teach_and_close()
    for path in files(reame_home / "cache" / "states") if change == "damage" else ():
        path.write_bytes(path.read_bytes()[:-20])
    if change == "cleared":
        Maintenance.of(None).erase(Scope())
    with start(numerics="other" if change == "numerics" else "exact") as engine:
        task = engine.tasks.get("mail")
        assert computed_by(engine, task.report) > 1000
        assert list(task.map(texts())) == answers


def test_states_beyond_what_a_fit_may_hold_and_fits_beyond_ram_give_the_same(monkeypatch):
    answers = teach_and_close(cache_mb=0)
    monkeypatch.setattr(example_states, "_HELD_BYTES", 2000)
    monkeypatch.setattr(tasks, "_LIVE_BYTES", 0)
    with start(ram_cache_mb=0) as engine:
        task, other = engine.tasks.get("mail"), engine.tasks.open("other")
        once = computed_by(engine, task.report)
        assert once < 1.5 * sum(len(text) + 10 for text, _ in tickets())
        other.teach(tickets(seed=2))
        assert task._learner.fit is None
        assert list(task.map(texts())) == answers


def test_without_a_disk_cache_only_the_examples_are_written(reame_home):
    teach_and_close(cache_mb=0)
    assert {path.parts[len(reame_home.parts)] for path in files()} == {"tasks"}


def test_a_private_disk_gets_what_was_saved_on_purpose_and_no_question(reame_home):
    with start(private=True) as engine:
        engine.tasks.scratch().teach([*tickets(), SECRET])
        flush(engine)
        assert states_on_disk() == 0
        (task := engine.tasks.open("mail")).teach(tickets(seed=3))
        task.answer(SECRET[0])
    assert states_on_disk() > 30
    assert Maintenance.of(None).contents()[0]["replies"].entries == 0
    assert traces("Zyxwv qponm") == []


def test_retention_takes_the_states_and_leaves_the_examples(reame_home):
    answers = teach_and_close()
    with closing(sqlite3.connect(reame_home / "cache" / "index.sqlite")) as index, index:
        index.execute("UPDATE states SET used_at = used_at - 7200")
    with start(retain="1h") as engine:
        wait_until(lambda: states_on_disk() == 0)
        assert list(engine.tasks.get("mail").map(texts())) == answers


def test_tenants_share_no_states(engine, mail):
    theirs = engine.tasks.open("mail", tenant="other")
    assert computed_by(engine, lambda: theirs.teach(tickets())) > 1000


def test_a_new_field_reads_no_example_again(engine, mail):
    engine.tasks.open("mail", fields=["land"])
    assert computed_by(engine, mail.report) == 0
