import threading
import time

import pytest

from reame.errors import RequestError, StorageError
from reame.memory import writer
from reame.memory.erasure.log import ErasureLog
from reame.memory.index.database import Database
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope, hash_tag
from tests.memory import children
from tests.memory.helpers import (
    GREEDY,
    PATIENCE,
    ask,
    block_files,
    cached,
    eventually,
    files,
    flush,
    memory,
    prose,
    requests_held,
    start,
    traces,
    user,
    writer_held,
)

SECRET, HARMLESS = prose(1, 24), prose(2, 24)
ANN = "ann@example.com"


@pytest.fixture(params=["here", "elsewhere"])
def forget(request):
    """Erases through the engine, or from another process and then lets the engine notice."""

    def elsewhere(engine, tag):
        (erased,) = children.run(children.forget, tag)
        memory(engine).obey_erasures()
        flush(engine)
        return erased

    return elsewhere if request.param == "elsewhere" else lambda engine, tag: engine.forget(tag)


def plant(engine):
    """Puts the secret in every kind of entry. Returns a saved session and an unsaved one."""
    ask(engine, SECRET, user=ANN)
    engine.warm(f"warmed {SECRET}", user=ANN)
    saved, unsaved = (engine.sessions.create().id for _ in range(2))
    engine.chat(user(SECRET), session=saved, user=ANN, **GREEDY)
    engine.complete(f"raw {SECRET}", session=unsaved, user=ANN, **GREEDY)
    engine.sessions.save(saved)
    flush(engine)
    return saved, unsaved


def test_the_scan_sees_text_in_every_kind_of_file():
    with start(replay=True) as engine:
        plant(engine)
        assert {path.suffix for path in traces(SECRET)} == {".kv", ".sqlite-wal", ".jsonl"}
    assert ".sqlite" in {path.suffix for path in traces(SECRET)}
    assert traces(ANN) == []


def test_nothing_of_a_forgotten_user_is_left_and_others_keep_theirs(forget, rewinds):
    with start(rewinds, replay=True) as engine:
        sessions = plant(engine)
        kept = children.save_a_chat(engine, HARMLESS)
        ask(engine, HARMLESS, user="bob")
        flush(engine)
        erased = forget(engine, ANN)
        assert traces(SECRET) == []
        assert (erased["replies"], erased["archive"], erased["sessions"]) == (3, 3, 1)
        for session in sessions:
            with pytest.raises(RequestError, match="no session"):
                engine.sessions.get(session)
        assert engine.sessions.get(kept.id) == kept
        assert ask(engine, HARMLESS).timings.replayed
        assert cached(engine, [*HARMLESS.encode(), *ask(engine, HARMLESS).tokens]) == len(HARMLESS) + 5
        assert cached(engine, SECRET) == 0


def test_a_forgotten_answer_is_neither_drafted_nor_replayed(forget):
    with start(replay=True) as engine:
        ask(engine, SECRET, max_tokens=60, user=ANN)
        assert ask(engine, SECRET, max_tokens=59, user=ANN).timings.draft_n_accepted > 0
        forget(engine, ANN)
        timings = ask(engine, SECRET, max_tokens=60).timings
        assert (timings.replayed, timings.cache_n, timings.draft_n_accepted) == (False, 0, 0)


def test_a_request_in_flight_ends_well_and_leaves_nothing(forget):
    with start(replay=True) as engine:
        session = engine.sessions.create().id
        with requests_held(engine):
            running = [engine.submit(SECRET, user=ANN, **GREEDY)]
            running.append(engine.submit(user(SECRET), user=ANN, session=session, **GREEDY))
            forget(engine, ANN)
        assert [generation.result().finish_reason for generation in running] == ["length"] * 2
        flush(engine)
        assert traces(SECRET) == []
        assert engine.stats().ram_cache_bytes == engine.sessions.get(session).tokens == 0
        assert cached(engine, SECRET) == 0


def test_queued_writes_are_dropped_without_any_call_to_the_engine():
    with start(replay=True) as engine:
        # The janitor begins by waiting for the writer, so that must not be held yet.
        on_its_rounds = threading.Event()
        memory(engine).tries.follow_log = on_its_rounds.set
        assert on_its_rounds.wait(PATIENCE)
        del memory(engine).tries.follow_log
        with writer_held(engine):
            ask(engine, SECRET, user=ANN)
            children.run(children.forget, ANN)
            eventually(lambda: engine.stats().ram_cache_bytes == 0)
            assert not memory(engine).tiers.writer.pending_keys()
    assert traces(SECRET) == []


@pytest.mark.parametrize("replay", [False, True], ids=["read", "replayed"])
def test_a_request_that_only_read_an_entry_can_have_it_forgotten(rewinds, replay):
    with start(rewinds, replay=replay) as engine:
        ask(engine, user(SECRET), user="first")
    with start(rewinds, replay=replay) as engine:
        assert cached(engine, user(SECRET), user=ANN) > len(SECRET)
        engine.forget(ANN)
        assert engine.stats().disk_cache_bytes == 0
    assert traces(SECRET) == []


def test_a_cache_that_lay_unused_is_erased_when_it_is_next_opened(tmp_path):
    with start(cache_directory=tmp_path) as engine:
        ask(engine, SECRET, user=ANN)
    Maintenance.of(None).erase(Scope(tag=hash_tag(ANN)))
    assert traces(SECRET, tmp_path)
    with start(cache_directory=tmp_path) as engine:
        assert traces(SECRET, tmp_path) == []
        ask(engine, HARMLESS, user=ANN)
    with start(cache_directory=tmp_path) as engine:
        assert cached(engine, HARMLESS) == len(HARMLESS) - 1


def test_a_failed_erasure_is_reported_and_tried_again(monkeypatch):
    def fail_on_disk(database):
        if database._path:
            raise StorageError("disk I/O error")
        return transaction(database)

    transaction = Database.transaction
    with start(replay=True) as engine:
        ask(engine, SECRET, user=ANN)
        flush(engine)
        with monkeypatch.context() as patch:
            patch.setattr(Database, "transaction", fail_on_disk)
            with pytest.raises(StorageError, match="disk I/O error"):
                engine.forget(ANN)
            assert traces(SECRET)
            assert cached(engine, SECRET, user=ANN) == 0
        monkeypatch.setattr(writer, "_REST_SECONDS", 0)
        eventually(lambda: not memory(engine).tiers.disk_barred)
        assert traces(SECRET) == []


def test_when_the_log_cannot_be_written_this_engine_still_forgets(reame_home):
    with start(replay=True) as engine:
        plant(engine)
        ErasureLog(reame_home, reame_home / "cache").path.symlink_to(reame_home / "missing" / "log")
        with pytest.raises(StorageError, match="Cannot tell running servers"):
            engine.forget(ANN)
        assert traces(SECRET) == []
        assert cached(engine, SECRET) == 0


@pytest.mark.parametrize("lost", ["index.sqlite", "index.sqlite-wal"])
def test_blocks_whose_rows_were_lost_are_forgotten_too(reame_home, lost):
    start().close()
    index = (reame_home / "cache/index.sqlite").read_bytes()
    with start() as engine:
        ask(engine, SECRET, user=ANN)
    (reame_home / "cache/index.sqlite").write_bytes(index if lost.endswith("wal") else b"not a database" * 99)
    assert block_files()
    Maintenance.of(None).erase(Scope(tag=hash_tag(ANN)))
    assert block_files() == []


def test_a_session_too_damaged_to_load_is_forgotten_too(reame_home):
    with start(cache_mb=0) as engine:
        plant(engine)
        for path in reame_home.rglob("session*.jsonl"):
            path.write_bytes(path.read_bytes()[:-5])
        engine.forget(ANN)
    assert traces(SECRET) == []


def test_clearing_one_model_spares_the_others_and_all_sessions():
    for name, text in (("one", SECRET), ("two", HARMLESS)):
        with start(name=name) as engine:
            ask(engine, text)
    with start(name="one") as engine:
        saved = children.save_a_chat(engine, "hello")
        assert cached(engine, SECRET) > 0
        assert Maintenance.of(None).erase(Scope(tenant="another"))["blocks"] == 0
        assert Maintenance.of(None).erase(Scope(model="one"))["blocks"] > 0
        memory(engine).obey_erasures()
        flush(engine)
        assert cached(engine, SECRET) == 0
        assert cached(engine, HARMLESS) == len(HARMLESS) - 1
        assert engine.sessions.get(saved.id) == saved


def test_clearing_one_cache_leaves_another_running_or_not(tmp_path):
    with start(cache_directory=tmp_path / "kept") as engine:
        ask(engine, HARMLESS)
        Maintenance.of(tmp_path / "cleared").erase(Scope())
        assert cached(engine, HARMLESS) == len(HARMLESS) - 1
    Maintenance.of(tmp_path / "cleared").erase(Scope())
    (tmp_path / "link").symlink_to(tmp_path / "kept")
    with start(cache_directory=tmp_path / "kept") as engine:
        assert cached(engine, HARMLESS) == len(HARMLESS) - 1
        Maintenance.of(tmp_path / "link").erase(Scope())
        assert cached(engine, HARMLESS) == 0


def test_retention_expires_all_but_saved_sessions_and_what_is_in_use(monkeypatch):
    with start(replay=True, retain="30d") as engine:
        ask(engine, SECRET)
        unsaved = engine.sessions.create().id
        saved = children.save_a_chat(engine, "hello")
        engine.chat([{"role": "user", "content": "and?"}], session=saved.id, max_tokens=2)
        saved = engine.sessions.get(saved.id)
        flush(engine)
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 31 * 86400)
        ask(engine, HARMLESS)
        eventually(lambda: engine.sessions._table._unsaved.get(unsaved) is None)
        flush(engine)
        assert traces(SECRET) == []
        assert engine.sessions.get(saved.id) == saved
        with pytest.raises(RequestError, match="no session"):
            engine.sessions.get(unsaved)
        assert ask(engine, HARMLESS).timings.replayed
        assert cached(engine, SECRET) == 0


def test_what_expired_while_nothing_ran_is_gone_after_a_start(monkeypatch):
    with start() as engine:
        for question in "12":
            ask(engine, SECRET + question)
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 31 * 86400)
    with start(retain="30d") as engine:
        flush(engine)
        assert traces(SECRET) == []
        assert cached(engine, SECRET) == 0


def test_a_private_engine_writes_only_what_was_warmed(rewinds):
    with start(rewinds, private=True, replay=True) as engine:
        engine.warm(HARMLESS)
        for _ in range(2):
            reply = ask(engine, HARMLESS + SECRET, user=ANN)
        assert reply.timings.replayed
        ask(engine, SECRET, session=engine.sessions.create().id)
    assert traces(SECRET) == []
    assert not any(path.suffix == ".jsonl" for path in files())
    with start(rewinds, private=True) as engine:
        assert cached(engine, HARMLESS + "?") == len(HARMLESS)


def test_requests_wait_neither_for_the_disks_erasure_nor_for_the_janitor(monkeypatch):
    scrubbing, released, scrub = threading.Event(), threading.Event(), Database.scrub

    def slow_scrub(database):
        if threading.current_thread().name == "reame-writer":
            scrubbing.set()
            assert released.wait(PATIENCE)
        scrub(database)

    monkeypatch.setattr(Database, "scrub", slow_scrub)
    with start() as engine:
        Maintenance.of(None).erase(Scope(tag=hash_tag(ANN)))
        ask(engine, SECRET)
        assert scrubbing.wait(PATIENCE)
        with memory(engine).eraser.lock:
            request = threading.Thread(target=ask, args=[engine, HARMLESS])
            request.start()
            request.join(PATIENCE)
            assert not request.is_alive()
        released.set()
