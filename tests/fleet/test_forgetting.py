from types import SimpleNamespace

import pytest

from reame import StorageError
from reame.batch.store import JobRecord, JobStore
from reame.memory.fleet import relay
from reame.memory.index.tokens import pack
from reame.memory.ownership import hash_tag
from reame.tasks.store import TaskStore
from tests.memory.helpers import ask, cached, flush, prose, traces
from tests.support import tasks
from tests.support.server import files_holding, run_reame, wait_until

HERS, HIS = prose(1, 83), prose(2, 83)


def holds(store, text, reply):
    snapshot = store.snapshot()
    return [pack(list(text[:8].encode())) in snapshot, pack(reply.tokens) in snapshot]


@pytest.fixture
def replies(node):
    with node("a", replay=True) as first:
        return ask(first, HERS, user="her"), ask(first, HIS, user="him")


def test_forgetting_on_one_node_reaches_the_store_and_the_others(node, store, replies, tmp_path):
    other, here = node("b"), node("c")
    assert cached(other, HERS, user="her") > 0
    session = other.sessions.create().id
    other.complete("Hello", session=session, user="her", max_tokens=1)
    other.sessions.save(session)
    wait_until(lambda: files_holding(tmp_path / "b", HERS[:8]))
    assert holds(store, HERS, replies[0]) == [True, True]

    assert here.forget("her")["shared"] > 0

    wait_until(lambda: not files_holding(tmp_path / "b", HERS[:8]))
    wait_until(lambda: holds(store, HERS, replies[0]) == [False, False])
    assert holds(store, HIS, replies[1]) == [True, True]
    wait_until(lambda: not files_holding(tmp_path / "b", session))
    assert store.client.xlen(*store.client.keys("*:erasures")) == 1
    assert cached(other, HERS) == 0


def test_a_node_that_was_away_catches_up(node, store, replies, tmp_path):
    node("b").forget("her")
    assert files_holding(tmp_path / "a", HERS[:8])

    back = node("a", replay=True)

    wait_until(lambda: not files_holding(tmp_path / "a", HERS[:8]))
    assert ask(back, HIS).timings.replayed


def test_another_nodes_sessions_and_jobs_go_unless_they_came_later(node, store, tmp_path):
    jobs = JobStore(tmp_path / "b")

    def leave(number):
        with node("b", arca=None, connects=False) as offline:
            session = offline.sessions.create().id
            offline.complete("Hello", session=session, user="her", max_tokens=1)
            offline.sessions.save(session)
        with jobs.creating(JobRecord(id=f"file-{number:032}", tenant="default"), [hash_tag("her")]):
            pass
        return session

    node("b").close()
    leave(1)
    node("c").forget("her")
    later = leave(2)
    with jobs.creating(
        JobRecord(id=f"file-{3:032}", tenant="default"), map(hash_tag, ["her", f"file-{1:032}"])
    ):
        pass  # A later result of the first file.

    node("b")

    assert [path.name for path in (tmp_path / "b" / "sessions").glob("sess_*")] == [later]
    assert [record.id for record in jobs.records("file-")] == [f"file-{2:032}"]


def test_another_nodes_examples_go_with_their_states_unless_they_came_later(node, tmp_path):
    with node("b", make=tasks.start) as first:
        first.tasks.open("mail").teach([*tasks.tickets(20), tasks.SECRET])
    stored = TaskStore(tmp_path / "b").get("mail")
    stored.add([tasks.SECRET], user="her")
    node("c").forget("her")
    stored.add([("A later text", "billing")], user="her")

    back = node("b", make=tasks.start)

    assert [example.text for example in stored.examples()][20:] == ["A later text"]
    wait_until(lambda: tasks.states_on_disk() == 20)
    flush(back)  # The index loses its rows before the files go.
    assert traces("Quixotic") == traces("Zyxwv qponm") == []


@pytest.mark.parametrize(("store_time", "lead"), [(100, 0), (104, 0), (162, 60), (42, -60)])
def test_a_slow_answer_is_not_taken_for_a_clock_that_differs(monkeypatch, store_time, lead):
    link = SimpleNamespace(client=SimpleNamespace(time=lambda: (store_time, 0)))
    monkeypatch.setattr(relay, "time", SimpleNamespace(time=iter([100, 104]).__next__))

    assert relay.Relay._lead(SimpleNamespace(_link=link)) == lead


def test_the_pointers_to_erased_blocks_go_with_them(node, store, replies):
    engine, before = node(), store.names("start")
    engine.forget("her")
    assert 0 < len(store.names("start")) < len(before)
    engine.forget("him")
    assert store.names("start") == []


def test_a_tenant_forgets_only_its_own(node, store, replies):
    assert node().forget("her", tenant="other")["shared"] == 0
    assert holds(store, HERS, replies[0]) == [True, True]


def test_with_the_store_away_it_fails_and_is_made_good_later(node, store, replies):
    engine = node()
    store.client.save()
    store.kill()

    with pytest.raises(StorageError, match="erased here, but not in ARCA"):
        engine.forget("her")
    store.start()

    wait_until(
        lambda: engine._runtime.memory.tiers.shared.link.is_up and not any(holds(store, HERS, replies[0]))
    )
    assert cached(engine, HERS) == 0


def test_what_a_crashed_store_gets_back_from_its_snapshot_is_erased_again(node, store, replies):
    engine = node()
    store.client.save()
    engine.forget("her")
    store.kill()
    store.start()

    wait_until(lambda: not any(holds(store, HERS, replies[0])))
    assert holds(store, HIS, replies[1]) == [True, True]


def test_the_command_forgets_in_the_store_with_no_engine_running(store, replies, tmp_path):
    done = run_reame(tmp_path / "operator", "forget", "her", "--arca", store.url)

    assert "shared: " in done.stdout
    assert holds(store, HERS, replies[0]) == [False, False]
