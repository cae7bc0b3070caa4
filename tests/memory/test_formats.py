"""Today's code opens whatever any released version has written."""

import hashlib
import multiprocessing
import shutil
import sqlite3
import struct
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import zstandard

from reame.memory.erasure.log import ErasureLog
from reame.memory.index import schema
from reame.memory.maintenance import Maintenance, Verdict
from reame.memory.ownership import Scope, hash_tag
from tests.memory.children import child, finish
from tests.memory.helpers import ask, block_files, cached, flush, memory, start, traces
from tests.memory.make_samples import MESSAGE, PROMPT

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(autouse=True, params=sorted(path.name for path in SAMPLES.glob("v*")))
def sample(request, reame_home):
    shutil.copytree(SAMPLES / request.param, reame_home)


def test_every_entry_is_sound():
    totals, usage = Maintenance.of(None).contents()
    assert {name: total.entries for name, total in totals.items()} == {
        "states": 0,
        "blocks": 4,
        "replies": 1,
        "archive": 1,
    }
    assert usage["scripted", "default"].computed_tokens == len(PROMPT)
    assert Maintenance.of(None).verify() == Verdict(7, 0, index_was_damaged=False, lost={})


def open_with_the_others(report, barrier):
    barrier.wait(60)
    report({name: total.entries for name, total in Maintenance.of(None).contents()[0].items()})


def test_processes_that_start_at_once_all_find_it_whole():
    barrier = multiprocessing.get_context("forkserver").Barrier(3)
    with ExitStack() as stack:
        children = [stack.enter_context(child(open_with_the_others, barrier)) for _ in range(3)]
        found = [finish(*each) for each in children]
    assert found == [[{"states": 0, "blocks": 4, "replies": 1, "archive": 1}]] * 3


def test_its_reply_blocks_state_and_archive_serve_requests():
    with start(rewinds=False, replay=True) as engine:
        reply = ask(engine, PROMPT)
        assert reply.timings.replayed
        assert cached(engine, [*PROMPT.encode(), *reply.tokens]) == len(PROMPT) + 5
        flush(engine)
        trie = memory(engine).tries.source(memory(engine).identity.origin("default"))
        assert trie.guess(list(PROMPT.encode())).token == reply.tokens[0]


def test_its_session_loads_without_prefill(reame_home):
    (folder,) = reame_home.glob("sessions/sess_*")
    with start(rewinds=False, cache_mb=0) as engine:
        session = engine.sessions.load(folder.name)
        assert session.messages[0] == {"role": "user", "content": MESSAGE}
        assert (engine.stats().tokens_computed, engine.stats().tokens_cached) == (0, session.tokens)


def test_its_erasures_are_read_and_its_tags_still_erase(reame_home):
    scopes = [erasure.scope for erasure in ErasureLog(reame_home, reame_home / "cache").read_from(0)[0]]
    assert scopes == [Scope(model="retired", tenant="default"), Scope(tag=hash_tag("bob"))]
    assert traces(PROMPT)
    erased = Maintenance.of(None).erase(Scope(tag=hash_tag("ann")))
    assert erased == {"states": 0, "blocks": 4, "replies": 1, "archive": 1, "sessions": 1}
    assert traces(PROMPT) == []


def test_keys_and_block_files_are_as_documented(reame_home):
    def digest(*parts):
        return hashlib.sha256(b"".join(struct.pack("<Q", len(part)) + part for part in parts)).digest()

    space, build = digest(b"space", b"default", b""), digest(b"build", b"exact", b"8")
    key = hashlib.sha256(digest(b"root", digest(), build, space) + struct.pack("<8i", *PROMPT[:8].encode()))
    path = reame_home / "cache" / "blocks" / f"{key.hexdigest()}.kv"
    assert path in block_files()
    content = path.read_bytes()
    assert struct.unpack_from("<8sI32sQ", content) == (b"REAME-KV", 1, key.digest(), 64)
    assert len(zstandard.decompress(content[52:])) == 64


def test_the_schema_does_not_change_without_a_new_version(tmp_path):
    def tables(folder):
        with closing(sqlite3.connect(folder / "index.sqlite")) as index:
            return {"".join(str(sql).split()) for (sql,) in index.execute("SELECT sql FROM sqlite_master")}

    start(cache_directory=tmp_path / "new").close()
    shutil.copytree(SAMPLES / f"v{schema.VERSION}" / "cache", tmp_path / "sample")
    assert tables(tmp_path / "new") == tables(tmp_path / "sample")
