"""What is worth a copy and a write."""

import sqlite3
import threading
from contextlib import closing

import pytest

from reame.batch.local import EngineWorker
from reame.batch.work import Request
from reame.config.home import home
from reame.memory.cache import Cache
from reame.memory.kv import block_file, saving
from reame.memory.kv.saving import Allowance
from reame.memory.text.replies import StoredReply
from reame.memory.tiers import CacheAccess, Tiers
from reame.protocol.endpoints import CHAT
from reame.protocol.requests import Defaults
from tests.memory.helpers import (
    GREEDY,
    ORIGIN,
    PATIENCE,
    ask,
    block_files,
    cached,
    cold_tokens,
    eventually,
    flush,
    leave_the_model,
    memory,
    prose,
    requests_held,
    start,
    user,
    writer_held,
)
from tests.support.scripted import BLOCK

RULES = prose(0, 43)
RULE_BLOCKS = 6
DOCUMENT = prose(1, 8 * BLOCK + 3)
ROWS = [prose(seed, 20) for seed in range(2, 22)]


@pytest.fixture
def handed_over(monkeypatch):
    """The blocks that were copied out of the model."""
    blocks, note = [], saving.SavingPolicy.note
    monkeypatch.setattr(
        saving.SavingPolicy, "note", lambda self, block, size: (blocks.append(block), note(self, block, size))
    )
    return blocks


def ends(blocks, *, states=False):
    return [block.end for block in blocks if block.is_state == states]


@pytest.mark.parametrize("kind", [{"service_tier": "flex"}, {"labels": ["a", "b"]}], ids=["flex", "labels"])
def test_rows_leave_their_shared_prefix_and_nothing_else(handed_over, rewinds, kind):
    def reused(engine, row):
        options = kind if "labels" in kind else kind | GREEDY
        return engine.submit(RULES + row, **options).result().usage.cached_tokens

    with start(rewinds) as engine:
        for row in ROWS[1:]:
            reused(engine, row)
    assert ends(handed_over) == [*range(BLOCK, len(RULES), BLOCK), len(RULES)]
    assert ends(handed_over, states=True) == ([] if rewinds else [len(RULES)])
    with start(rewinds) as engine:
        assert reused(engine, ROWS[0]) == len(RULES)


def test_rows_that_start_together_hand_their_prefix_over_once(handed_over, rewinds):
    with start(rewinds, parallel=4) as engine:
        with requests_held(engine):
            rows = [engine.submit(RULES + row, service_tier="flex", **GREEDY) for row in ROWS[:4]]
            eventually(lambda: engine.stats().requests_running == 4)
        for row in rows:
            row.result()
    assert len(handed_over) == len(block_files()) == RULE_BLOCKS + (not rewinds)


def test_rows_that_share_only_their_first_words_leave_nothing_more(rewinds):
    with start(rewinds) as engine:
        for row in ROWS[:2]:
            ask(engine, RULES + row, service_tier="flex")
        flush(engine)
        before = block_files()
        for row in ROWS[2:]:
            for ending in "12":
                ask(engine, RULES + row[: BLOCK - 1] + ending, service_tier="flex")
    assert block_files() == before


def test_the_choices_of_one_row_are_not_taken_for_two_requests(handed_over):
    with start() as engine:
        worker = EngineWorker(engine, Defaults(), "default")
        body = {"messages": user(DOCUMENT), "n": 3, "temperature": 1, "max_tokens": 4}
        assert worker.answer(Request(CHAT, body)).status == 200
    assert handed_over == []


def test_a_preempted_row_resumes_from_ram_and_leaves_no_file(rewinds):
    running, arrived = threading.Event(), threading.Event()

    def pause(tokens):
        running.set()
        arrived.wait(PATIENCE)

    with start(rewinds, parallel=1, draft_sources=[pause]) as engine:
        row = engine.submit(DOCUMENT, service_tier="flex", **GREEDY)
        assert running.wait(PATIENCE)
        urgent = engine.submit(RULES, cache_prompt=False, **GREEDY)
        arrived.set()
        urgent.result()
        assert row.result().tokens == cold_tokens(DOCUMENT)
        assert engine.stats().preemptions == 1
        assert memory(engine).tiers.ram.blocks.totals().entries > len(DOCUMENT) // BLOCK
    assert block_files() == []


def test_a_flood_of_short_requests_stays_in_ram_and_a_document_still_reaches_the_disk():
    with start() as engine:
        memory(engine).blocks._policy.short_texts = Allowance(0)
        for row in ROWS:
            ask(engine, RULES + row)
        flush(engine)
        assert len(block_files()) == len(RULES) // BLOCK
        leave_the_model(engine)
        assert cached(engine, RULES + ROWS[-1] + "?") == len(RULES + ROWS[-1])
        ask(engine, RULES + DOCUMENT)
    with start() as engine:
        assert cached(engine, RULES + DOCUMENT + "?") == len(RULES + DOCUMENT)
        assert cached(engine, RULES + ROWS[-1] + "!") >= len(RULES + ROWS[-1]) - BLOCK  # It was seen twice.


def test_a_large_recurrent_state_is_stored_only_where_it_spares_many_tokens(handed_over, monkeypatch):
    monkeypatch.setattr(saving, "_STATE_BYTES_A_TOKEN", 4 / len(DOCUMENT))  # A scripted state has 4 bytes.
    with start(rewinds=False) as engine:
        for row in ROWS:
            ask(engine, user(RULES + row))
        assert len(ends(handed_over, states=True)) == 2  # The first, which shows their size, and the rules'.
        ask(engine, user(RULES + DOCUMENT))
        assert len(ends(handed_over, states=True)) == 3
    with start(rewinds=False) as engine:
        turns = [*user(RULES + DOCUMENT), {"role": "assistant", "content": "Yes."}, *user("Why?")]
        assert cached(engine, turns) > len(RULES + DOCUMENT)


def test_small_changes_share_a_commit(tmp_path):
    disk = Cache(tmp_path, 64 << 20)
    tiers = Tiers(Cache(None, 0), disk, None, private=False)
    reply = StoredReply(text="", tokens=[], finish_reason="stop", seconds=0)
    with disk.database.transaction():  # The writer waits at the first of them.
        for number in range(200):
            key = bytes([number])
            tiers.in_index(CacheAccess(ORIGIN), lambda store, key=key: store.replies.put(key, reply, ORIGIN))
    tiers.writer.flush()
    assert disk.replies.totals().entries == 200
    assert (tmp_path / "index.sqlite-wal").stat().st_size < 400_000  # Apart, they would fill 4 MB.
    tiers.close()


def test_a_reply_stored_twice_in_one_commit_keeps_both_tags():
    with start(replay=True) as engine, writer_held(engine):
        for name in ("ann", "bob"):
            ask(engine, RULES, user=name)
            memory(engine).tiers.ram.replies.budget = 0
            memory(engine).tiers.ram.replies.trim()
    with closing(sqlite3.connect(home() / "cache" / "index.sqlite")) as index:
        assert [len(tags.split()) for (tags,) in index.execute("SELECT tags FROM replies")] == [2]


def test_blocks_are_compressed_only_while_the_model_is_idle(monkeypatch):
    compressed, encode = [], block_file.encode

    def noting(key, data, *, compress):
        compressed.append(compress)
        return encode(key, data, compress=compress)

    monkeypatch.setattr(block_file, "encode", noting)
    with start() as engine:
        for busy, text in ((True, RULES), (False, DOCUMENT)):
            with writer_held(engine):
                ask(engine, text)
                eventually(lambda: not memory(engine).tiers.writer.model_busy)
                memory(engine).tiers.set_model_busy(busy)
            flush(engine)
            assert set(compressed) == {not busy}
            compressed.clear()
    with start() as engine:
        assert cached(engine, RULES + "?") == len(RULES)
