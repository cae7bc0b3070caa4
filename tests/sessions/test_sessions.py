import os
import shutil
from pathlib import Path

import pytest

from reame.errors import RequestError, StorageError
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope
from reame.sessions import table
from tests.memory.children import save_a_chat
from tests.memory.helpers import (
    GREEDY,
    cold_tokens,
    files,
    flush,
    leave_the_model,
    prose,
    requests_held,
    start,
    traces,
    user,
)

pytestmark = pytest.mark.usefixtures("no_unexpected_errors")

OPENING = prose(0, 30)


@pytest.fixture(params=[user, str], ids=["chat", "raw"])
def kind(request):
    return request.param


class Talk:
    """A session, and beside it the whole history that a caller would otherwise send."""

    def __init__(self, engine, kind):
        self.id, self.kind, self.history = engine.sessions.create().id, kind, []

    def say(self, engine, text):
        reply = engine.submit(self.kind(text), session=self.id, **GREEDY).result()
        self.history += user(text) if self.kind is user else text.encode()
        assert reply.tokens == cold_tokens(self.history)
        self.history += [{"role": "assistant", "content": reply.text}] if self.kind is user else reply.tokens
        return reply


def saved_talk(kind, rewinds=True, **settings):
    with start(rewinds, **settings) as engine:
        talk = Talk(engine, kind)
        talk.say(engine, OPENING)
        talk.say(engine, "and then?")
        return talk, engine.sessions.save(talk.id)


def computed_by_loading(talk, rewinds=True, **settings):
    with start(rewinds, **settings) as engine:
        engine.sessions.load(talk.id)
        return engine.stats().tokens_computed


def refusal(call, *arguments, **options):
    with pytest.raises(RequestError) as raised:
        call(*arguments, **options)
    return raised.value.code


@pytest.mark.parametrize("cache", ["cleared", "off"])
def test_a_saved_session_loads_after_a_restart_without_prefill(kind, rewinds, cache):
    settings = {"cache_mb": 0} if cache == "off" else {}
    talk, saved = saved_talk(kind, rewinds, **settings)
    Maintenance.of(None).erase(Scope())
    with start(rewinds, **settings) as engine:
        assert engine.sessions.get(talk.id) == engine.sessions.load(talk.id) == saved
        assert engine.stats().tokens_computed == 0
        assert talk.say(engine, "more").usage.cached_tokens == saved.tokens


def test_a_saved_session_goes_on_without_being_loaded(kind, rewinds):
    talk, saved = saved_talk(kind, rewinds, cache_mb=0)
    with start(rewinds, cache_mb=0) as engine:
        assert talk.say(engine, "more").usage.cached_tokens == saved.tokens
        saved = engine.sessions.save(talk.id)
    assert computed_by_loading(talk, rewinds, cache_mb=0) == 0


def test_under_other_numerics_it_is_recomputed(kind, rewinds):
    talk, saved = saved_talk(kind, rewinds, cache_mb=0)
    with start(rewinds, numerics="upgraded", cache_mb=0) as engine:
        engine.sessions.load(talk.id)
        assert engine.stats().tokens_computed == saved.tokens
        talk.say(engine, "more")
        engine.sessions.save(talk.id)
    assert computed_by_loading(talk, rewinds, numerics="upgraded", cache_mb=0) == 0


def test_loading_drops_unsaved_turns(kind):
    talk, saved = saved_talk(kind)
    with start() as engine:
        engine.submit(kind("never saved"), session=talk.id, **GREEDY).result()
        assert engine.sessions.get(talk.id).unsaved_changes
        assert engine.sessions.load(talk.id) == engine.sessions.get(talk.id) == saved
        talk.say(engine, "more")


def test_a_busy_session_refuses_others_and_a_cancelled_turn_leaves_it_unchanged(kind):
    with start() as engine:
        talk = Talk(engine, kind)
        talk.say(engine, OPENING)
        before = engine.sessions.get(talk.id)
        with requests_held(engine):
            running = engine.submit(kind("cancelled"), session=talk.id, **GREEDY)
            assert refusal(engine.submit, kind("too"), session=talk.id) == "session_busy"
            assert refusal(engine.sessions.save, talk.id) == "session_busy"
            running.cancel()
            assert running.result().finish_reason == "cancelled"
        assert engine.sessions.get(talk.id) == before
        talk.say(engine, "more")


def test_a_refused_turn_frees_the_session():
    with start() as engine:
        talk = Talk(engine, user)
        talk.say(engine, OPENING)
        assert refusal(engine.chat, user("x" * 2000), session=talk.id) == "context_length_exceeded"
        with pytest.raises(RequestError, match="holds messages"):
            engine.complete("raw", session=talk.id)
        assert refusal(engine.sessions.load, talk.id) == "session_not_saved"
        talk.say(engine, "more")


def test_a_deleted_session_is_gone_even_if_a_turn_was_running(kind):
    talk, _ = saved_talk(kind, cache_mb=0)
    assert traces(OPENING)
    with start(cache_mb=0) as engine:
        with requests_held(engine):
            running = engine.submit(kind("more"), session=talk.id, **GREEDY)
            engine.sessions.delete(talk.id)
        running.result()
        for call in (engine.sessions.get, engine.sessions.load, engine.sessions.save, engine.sessions.delete):
            assert refusal(call, talk.id) == refusal(call, "../sessions") == "session_not_found"
    assert traces(OPENING) == []


def test_every_file_and_folder_is_synced_before_save_returns(reame_home, monkeypatch):
    synced, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (fsync(file), synced.add(os.fstat(file).st_ino)))
    with start(cache_mb=0) as engine:
        folder = reame_home / "sessions" / save_a_chat(engine, OPENING).id
        paths = [reame_home, folder.parent, folder, *folder.rglob("*")]
        assert len(paths) > 8
        assert [path for path in paths if path.stat().st_ino not in synced] == []


def test_a_failed_save_says_so_and_loses_nothing(monkeypatch):
    talk, saved = saved_talk(user)
    with start() as engine:
        talk.say(engine, "more")
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", lambda *_: os.close(-1))
            with pytest.raises(StorageError, match="Cannot write to"):
                engine.sessions.save(talk.id)
        with start() as other:
            assert other.sessions.get(talk.id) == saved
        assert len(engine.sessions.save(talk.id).messages) == 6


def tear_kv(folder):
    for path in folder.rglob("*.kv"):
        path.write_bytes(b"torn")


def test_a_sessions_kv_serves_when_the_caches_is_damaged(reame_home, rewinds):
    talk, _ = saved_talk(user, rewinds)
    tear_kv(reame_home / "cache")
    assert computed_by_loading(talk, rewinds, ram_cache_mb=0) == 0


def test_the_cache_serves_the_turns_that_it_has_when_a_sessions_kv_is_damaged(reame_home):
    talk, saved = saved_talk(user)
    tear_kv(reame_home / "sessions")
    assert 0 < computed_by_loading(talk, True, ram_cache_mb=0) < saved.tokens - len(OPENING)


def test_saving_again_mends_damaged_kv(reame_home, rewinds):
    talk, _ = saved_talk(user, rewinds, cache_mb=0)
    tear_kv(reame_home)
    with start(rewinds, cache_mb=0) as engine:
        engine.sessions.save(talk.id)
    assert computed_by_loading(talk, rewinds, cache_mb=0) == 0


def test_a_lost_copy_of_the_record_is_mended_and_losing_both_is_reported(reame_home):
    talk, saved = saved_talk(user)
    copies = list(reame_home.rglob("session*.jsonl"))
    with start() as engine:
        for copy in copies:
            copy.unlink()
            assert engine.sessions.get(talk.id) == saved
        for copy in copies:
            copy.write_bytes(b"torn")
        with pytest.raises(StorageError, match="damaged"):
            engine.sessions.get(talk.id)
    assert Maintenance.of(None).verify().lost == {"saved sessions": [talk.id]}


def test_a_session_outlives_the_cache_and_the_models_memory(reame_home, tmp_path):
    with start(ram_cache_mb=0) as engine:
        talk = Talk(engine, str)
        talk.say(engine, OPENING)
        saved = engine.sessions.save(talk.id)
        engine.forget("nobody")
        # Moved first, or the engine could make its index anew in the folder that is being emptied.
        shutil.rmtree((reame_home / "cache").rename(tmp_path / "gone"))
        leave_the_model(engine)
        assert talk.say(engine, "more").usage.cached_tokens == saved.tokens


def test_a_save_never_overwrites_another_servers(kind):
    talk, _ = saved_talk(kind)
    with start() as first, start() as second:
        first.submit(kind("one way"), session=talk.id, **GREEDY).result()
        talk.say(second, "another way")
        theirs = second.sessions.save(talk.id)
        with pytest.raises(RequestError) as refusal:
            first.sessions.save(talk.id)
        assert refusal.value.code == "session_changed"
        assert first.sessions.get(talk.id).unsaved_changes
        assert first.sessions.load(talk.id) == theirs
        talk.say(first, "go on")
        assert first.sessions.save(talk.id) == second.sessions.get(talk.id)


@pytest.mark.parametrize("use", ["get", "save"])
def test_a_session_that_another_server_deleted_does_not_come_back(use):
    talk, _ = saved_talk(user)
    with start() as first, start() as second:
        talk.say(first, "unsaved")
        second.sessions.delete(talk.id)
        with pytest.raises(RequestError, match="no session"):
            getattr(first.sessions, use)(talk.id)
    assert not any(path.name == "session.jsonl" for path in files())


def test_saving_and_loading_put_nothing_in_the_cache(kind):
    with start() as engine:
        session = engine.sessions.create().id
        engine.submit(kind(OPENING), session=session, cache_prompt=False, **GREEDY).result()
        engine.sessions.save(session)
        leave_the_model(engine)
        engine.sessions.load(session)
        engine.sessions.delete(session)
    assert traces(OPENING) == []


def test_an_orderly_stop_keeps_the_turns_after_a_save_and_load_still_drops_them(kind):
    talk, saved = saved_talk(kind)
    with start() as engine:
        talk.say(engine, "after the save")
        before = engine.sessions.get(talk.id)
    with start() as engine:
        assert engine.sessions.get(talk.id) == before != saved
        talk.say(engine, "after the stop")
    with start() as engine:
        assert engine.sessions.load(talk.id) == saved
    with start() as engine:
        assert engine.sessions.get(talk.id) == saved


@pytest.mark.parametrize("private", [False, True])
def test_later_turns_leave_no_trace_once_forgotten_or_on_a_private_disk(private):
    talk, saved = saved_talk(user)
    with start(private=private) as engine:
        engine.chat(user(secret := prose(9, 30)), session=talk.id, user="ann", **GREEDY)
    assert bool(traces(secret)) != private
    with start() as engine:
        engine.forget("ann")
        assert engine.sessions.get(talk.id) == saved
    assert traces(secret) == []


@pytest.mark.parametrize("restarts", [False, True])
def test_deleting_a_session_erases_what_it_left_in_the_cache(kind, restarts):
    with start(replay=True) as engine:
        (talk := Talk(engine, kind)).say(engine, OPENING)
        engine.submit(other := prose(7, 30), **GREEDY).result()
        flush(engine)
        assert traces(OPENING)
        if not restarts:
            engine.sessions.delete(talk.id)
    if restarts:
        with start() as engine:
            assert refusal(engine.sessions.delete, talk.id) == "session_not_found"
    assert traces(OPENING) == []
    assert traces(other)


def test_unsaved_sessions_have_a_quota_for_each_tenant(monkeypatch):
    monkeypatch.setattr(table, "_MOST_BYTES", 25_000)
    heavy = [{"role": "user", "content": "Hi", "name": "n" * 10_000}]
    with start() as engine:

        def talk(session, tenant="default"):
            return engine.chat(heavy, session=session, tenant=tenant, **GREEDY)

        first, second, third = (engine.sessions.create().id for _ in range(3))
        talk(first), talk(second)
        assert refusal(talk, third) == refusal(talk, first) == "quota_exceeded"
        talk(engine.sessions.create(tenant="other").id, "other")
        engine.sessions.save(first)
        talk(third)
        assert len(engine.sessions.get(second).messages) == 2


def test_saved_sessions_have_a_quota_for_each_tenant():
    heavy = [{"role": "user", "content": "Hi", "name": "n" * 300_000}]
    with start(tenant_disk_mb=1) as engine:

        def save(tenant):
            session = engine.sessions.create(tenant=tenant).id
            engine.chat(heavy, session=session, tenant=tenant, **GREEDY)
            return engine.sessions.save(session, tenant=tenant).id

        first = save("a")
        assert refusal(save, "a") == "quota_exceeded"
        save("b")
        engine.sessions.delete(first, tenant="a")
        save("a")
