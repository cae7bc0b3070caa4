"""After anything at all, an engine starts, answers as a cold run does, and has every saved session."""

import errno
import itertools
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from reame.config.home import home
from reame.memory import writer
from reame.memory.index import schema
from reame.memory.maintenance import Maintenance
from tests.memory import children
from tests.memory.children import DOCUMENTS, live_a_little
from tests.memory.faults import Faults
from tests.memory.helpers import ask, block_files, cached, files, flush, prose, start, user

EVERY_WRITE = range(10**9)


def assert_sound(sessions, rewinds=True, **settings):
    with start(rewinds, replay=True, **settings) as engine:
        for document in DOCUMENTS:
            ask(engine, document, max_tokens=2)
            ask(engine, document + "?")
        for session in sessions:
            assert engine.sessions.load(session.id) == session
        for session in sessions[-1:]:
            reply = engine.chat(user("more"), session=session.id, temperature=0, max_tokens=6)
            assert reply.tokens == ask(engine, [*session.messages, *user("more")], cache_prompt=False).tokens
        engine.stats()


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if "cache on disk" in record.getMessage()]


@pytest.mark.parametrize("lasts", [1, 10**9], ids=["once", "for good"])
def test_each_write_fails_in_turn(reame_home, monkeypatch, lasts):
    for first in itertools.count():
        with monkeypatch.context() as patch:
            faults = Faults(patch, range(first, first + lasts))
            with start(replay=True) as engine:
                saved = live_a_little(engine)
            faults.failing = ()
            assert_sound(saved)
        shutil.rmtree(reame_home)
        if not faults.injected:
            break
    assert saved
    assert first > 50


@pytest.mark.parametrize("largest", [0, 100, 5_000, 40_000, 80_000, 120_000, 200_000])
def test_a_disk_that_really_refuses_bytes_costs_one_warning(largest):
    saved, levels = children.run(children.live_with_small_files, largest)
    assert set(levels) == {"WARNING"}
    assert len(levels) <= 2  # The second is for a session saved without its KV.
    assert bool(saved) == (largest >= 5_000)
    assert_sound(saved)


def test_a_nearly_full_disk_is_not_filled(monkeypatch, caplog):
    usage = shutil.disk_usage("/")._replace(free=10 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with start() as engine:
        ask(engine, DOCUMENTS[0])
    assert block_files() == []
    assert ["nearly full" in warning for warning in warnings_in(caplog)] == [True]


def test_a_read_only_disk_costs_a_warning_and_keeps_its_sessions(monkeypatch, caplog):
    with start(replay=True) as engine:
        saved = live_a_little(engine)
    Faults(monkeypatch, EVERY_WRITE, errno.EROFS)
    assert_sound(saved)
    assert len(warnings_in(caplog)) == 1


@pytest.mark.parametrize("first", [0, 30], ids=["at start", "later"])
def test_a_disk_that_recovers_is_used_again(monkeypatch, first):
    faults = Faults(monkeypatch, EVERY_WRITE[first:])
    with start() as engine:
        ask(engine, prose(10, 200))
        flush(engine)
        assert faults.injected
        faults.failing = ()
        monkeypatch.setattr(writer, "_REST_SECONDS", 0)
        ask(engine, prose(10, 200))
    with start() as engine:
        assert cached(engine, prose(10, 200)) == 199


def test_a_cache_directory_that_is_a_file_costs_a_warning(tmp_path, caplog):
    (path := tmp_path / "file").write_text("mine")
    assert_sound([], cache_directory=path)
    assert len(warnings_in(caplog)) == 1
    assert path.read_text() == "mine"


def test_a_cache_deleted_under_a_running_engine_is_made_anew(reame_home, tmp_path):
    with start() as engine:
        ask(engine, DOCUMENTS[0])
        flush(engine)
        # In one step, or the janitor could make a new index in the folder while it is being emptied.
        shutil.rmtree((reame_home / "cache").rename(tmp_path / "deleted"))
        ask(engine, DOCUMENTS[1])
    with start() as engine:
        assert cached(engine, DOCUMENTS[1]) == 19


def test_an_index_from_a_later_version_is_left_alone(reame_home, caplog):
    with start() as engine:
        ask(engine, DOCUMENTS[0])
    with closing(sqlite3.connect(reame_home / "cache/index.sqlite")) as index:
        index.execute(f"PRAGMA user_version = {schema.VERSION + 1}")
    before = {path: path.read_bytes() for path in files()}
    assert_sound([])
    assert {path: path.read_bytes() for path in files()} == before
    assert ["later version" in warning for warning in warnings_in(caplog)] == [True]


def test_kill_at_a_hundred_random_moments():
    chance, sessions = random.Random(0), []
    for seed in range(100):
        with children.child(children.live, seed) as (process, reports):
            assert reports.recv() == "starting"
            if seed % 4 == 0:  # On a slow machine the others all die before their first save.
                assert reports.poll(60)
            time.sleep(chance.uniform(0, 0.08))
            process.kill()
            saved = children.all_of(reports)
            process.join()
            assert process.exitcode == -9
        sessions += saved
        # Every other time, the next child meets the wreckage.
        if chance.random() < 0.5:
            assert_sound(sessions[-3:], seed % 2 == 0, numerics=f"kind {seed % 2}", cache_mb=1)
    assert sessions
    assert_sound(sessions)
    verdict = Maintenance.of(None).verify()
    assert (verdict.index_was_damaged, verdict.lost) == (False, {})


def test_two_processes_share_one_directory():
    with children.child(children.live, 0, 40) as one, children.child(children.live, 2, 40) as other:
        sessions = children.finish(*one)[1:] + children.finish(*other)[1:]
    assert len(sessions) > 10
    assert_sound(sessions, numerics="kind 0")
    verdict = Maintenance.of(None).verify()
    assert (verdict.index_was_damaged, verdict.lost) == (False, {})


def test_one_engine_reuses_at_once_what_another_has_stored():
    with start() as one, start() as other:
        ask(one, DOCUMENTS[0])
        flush(one)
        assert cached(other, DOCUMENTS[0]) == 19


@pytest.fixture
def wreck(tmp_path):
    """A function that gives the saved sessions, and puts REAME_HOME back as a kill would have left it."""
    with start(replay=True) as engine:
        saved = live_a_little(engine)
        for document in DOCUMENTS:
            ask(engine, document + "!", user="bob")
        flush(engine)
        shutil.copytree(home(), tmp_path / "wreck")

    def restore():
        shutil.rmtree(home())
        shutil.copytree(tmp_path / "wreck", home())
        return saved

    return restore


def truncate(path, chance):
    path.write_bytes(path.read_bytes()[: chance.randrange(path.stat().st_size)])


def flip(path, chance):
    content = bytearray(path.read_bytes())
    # Most of an index is empty space.
    content[chance.choice([offset for offset, byte in enumerate(content) if byte])] ^= 1 << chance.randrange(
        8
    )
    path.write_bytes(content)


def delete(path, _):
    path.unlink()


@pytest.mark.parametrize(
    ("pattern", "flips"),
    [
        ("cache/index.sqlite", 10),
        ("cache/index.sqlite-wal", 10),
        ("cache/index.sqlite-shm", 3),
        ("cache/blocks/*.kv", 20),
        ("sessions/*/blocks/*.kv", 10),
        ("sessions/*/session.jsonl", 10),
        ("sessions/*/session-copy.jsonl", 3),
        ("erasures.jsonl", 10),
    ],
)
def test_each_kind_of_file_is_truncated_flipped_and_deleted(wreck, pattern, flips):
    for seed, harm in enumerate([delete, truncate, truncate, *[flip] * flips]):
        saved, chance = wreck(), random.Random(seed)
        paths = sorted(home().glob(pattern))
        assert paths
        for path in chance.sample(paths, chance.randint(1, len(paths))):
            harm(path, chance)
        assert_sound(saved)


def test_bits_are_flipped_in_an_index_that_has_no_log(wreck):
    for seed in range(40):
        saved, chance = wreck(), random.Random(seed)
        Maintenance.of(None).contents()  # Closing it moves the log into the file.
        for _ in range(1 + seed % 4):
            flip(home() / "cache/index.sqlite", chance)
        assert_sound(saved)
        Maintenance.of(None).verify()


@pytest.mark.parametrize("value", ["'text'", "x'ff'", "-7.5"])
def test_no_value_in_any_column_of_the_index_reaches_a_request(wreck, value):
    with closing(sqlite3.connect(home() / "cache/index.sqlite")) as index:
        tables = [name for (name,) in index.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        columns = [
            (table, row[1]) for table in tables for row in index.execute(f"PRAGMA table_info({table})")
        ]
    for table, column in columns:
        saved = wreck()
        with closing(sqlite3.connect(home() / "cache/index.sqlite")) as index, index:
            index.execute(f"UPDATE OR IGNORE {table} SET {column} = {value}")
        if table != "usage":
            assert_sound(saved)
        assert all(
            savings.saved_seconds + savings.requests < 1e9
            for savings in Maintenance.of(None).contents()[1].values()
        )
        Maintenance.of(None).verify()


def test_one_request_mends_every_damaged_block_on_its_line(rewinds):
    text = user(prose(0, 100))
    with start(rewinds) as engine:
        ask(engine, text)
    for path in block_files():
        path.write_bytes(b"torn")
    with start(rewinds) as engine:
        assert cached(engine, text) == 0
    with start(rewinds) as engine:
        assert cached(engine, text) > 100


def test_verify_removes_what_is_damaged_and_nothing_else(reame_home):
    with start(replay=True) as engine:
        ask(engine, DOCUMENTS[0])
        ask(engine, DOCUMENTS[1])
    first, second, *_ = block_files()
    first.write_bytes(second.read_bytes())
    with closing(sqlite3.connect(reame_home / "cache/index.sqlite")) as index, index:
        index.execute("UPDATE replies SET body = x'00' WHERE rowid = 1")
        index.execute("UPDATE archive SET tokens = x'00000000' WHERE rowid = 1")
    verdicts = [Maintenance.of(None).verify() for _ in range(2)]
    assert [(verdict.checked, verdict.removed) for verdict in verdicts] == [(12, 3), (9, 0)]
