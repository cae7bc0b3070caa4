import pytest

from reame import StorageError
from reame.memory.index.tokens import pack
from tests.memory.helpers import ask, cached, prose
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
    assert other.sessions.load(session).id == session  # The store has no say over more than the cache.
    assert store.client.xlen(*store.client.keys("*:erasures")) == 1
    assert cached(other, HERS) == 0


def test_a_node_that_was_away_catches_up(node, store, replies, tmp_path):
    node("b").forget("her")
    assert files_holding(tmp_path / "a", HERS[:8])

    back = node("a", replay=True)

    wait_until(lambda: not files_holding(tmp_path / "a", HERS[:8]))
    assert ask(back, HIS).timings.replayed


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
