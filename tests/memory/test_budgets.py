import threading

from hypothesis import given, settings
from hypothesis import strategies as st

from reame.memory.cache import Cache
from reame.memory.kv import saving
from reame.memory.kv.saving import Allowance
from reame.memory.ownership import Scope
from reame.memory.writer import Operation, Writer
from tests.memory import children
from tests.memory.helpers import (
    IDENTITY,
    ORIGIN,
    ask,
    block_files,
    cached,
    disk_usage,
    flush,
    leave_the_model,
    memory,
    prose,
    put_line,
    start,
    writer_held,
)
from tests.support.scripted import BLOCK

MB = 1 << 20


def store_for(count):
    """A store in RAM with room for exactly `count` blocks."""
    store = Cache(None, MB)
    put_line(store, [0] * BLOCK)
    store.blocks.budget = count * store.blocks.totals().bytes
    store.remove(Scope())
    return store


def blocks_of(*values):
    return [value for value in values for _ in range(BLOCK)]


def test_two_processes_and_many_tags_stay_within_the_budget():
    with children.child(children.flood, 100) as one, children.child(children.flood, 200) as other:
        peaks = children.finish(*one) + children.finish(*other)
    assert MB / 2 < max(peaks) <= MB


def test_room_is_made_before_a_block_is_written(tmp_path):
    store, peaks = Cache(tmp_path, MB), []
    write = store.blocks._storage._write
    store.blocks._storage._write = lambda *arguments: (write(*arguments), peaks.append(disk_usage(tmp_path)))
    for value in range(8):
        put_line(store, blocks_of(value), size=300_000)
    assert not store.blocks.holds(put_line(store, blocks_of(9), size=MB))
    store.close()
    assert len(peaks) == 8
    assert max(peaks) <= MB


def test_the_indexs_log_counts_against_the_budget(tmp_path):
    store = Cache(tmp_path, MB)
    keys = put_line(store, blocks_of(1))
    for _ in range(200):
        store.blocks.touch(keys, ORIGIN, hit=True)
    assert disk_usage(tmp_path) < MB / 2
    store.close()


def test_a_smaller_budget_applies_at_the_next_start(reame_home):
    with start() as engine:
        ask(engine, prose(0, 1000))
        ask(engine, prose(1, 1000))
    assert disk_usage(reame_home) > MB
    start(cache_mb=1).close()
    assert MB / 3 < disk_usage(reame_home) <= MB


def test_the_ram_tier_stays_within_its_budget():
    with start(cache_mb=0, ram_cache_mb=1) as engine:
        for seed in range(10):
            ask(engine, prose(seed, 1000))
        assert MB * 0.9 < engine.stats().ram_cache_bytes <= MB


def test_an_entry_with_countless_tags_does_not_grow_and_goes_with_any_of_them():
    store = store_for(2)
    shared, _ = put_line(store, blocks_of(1)), put_line(store, blocks_of(2))
    for number in range(1000):
        store.blocks.touch(shared, IDENTITY.origin("default", tags=frozenset([f"{number:032}"])), hit=True)
    assert max(len(tags) for (tags,) in store.database.query("SELECT tags FROM blocks")) < 300
    assert store.remove(Scope(tag=f"{500:032}"))["blocks"] == 1
    assert not store.blocks.holds(shared)


def test_leaves_go_before_their_parents():
    store = store_for(4)
    old = put_line(store, blocks_of(1, 2, 3, 4))
    new = put_line(store, blocks_of(5, 6))
    assert store.blocks.holds(old + new) == {*old[:2], *new}


def test_a_line_longer_than_the_budget_keeps_its_start_and_spares_what_was_reused():
    store = store_for(5)
    reused = put_line(store, blocks_of(1, 2), hit=True)
    long = put_line(store, blocks_of(*range(10, 20)))
    assert store.blocks.holds(reused + long) == {*reused, *long[:3]}


def test_a_flood_leaves_the_system_prompt():
    system, other = prose(0, 5 * BLOCK), prose(1, 2 * BLOCK - 2)
    with start(cache_mb=1) as engine:
        for question in "12":
            ask(engine, system + question)
        memory(engine).tiers.disk.blocks.budget //= 5  # For a shorter flood.
        for seed in range(40):
            ask(engine, other + prose(seed, 12), max_tokens=1)
    assert len(block_files()) < 30
    with start(cache_mb=1) as engine:
        assert cached(engine, system + "3") == len(system)


class Model:
    """Eviction as it is promised. A block is the tuple of values that leads to it."""

    def __init__(self, capacity):
        self.capacity = capacity
        self.reused = {}  # From least to most recently used.

    def put(self, block, hit):
        if block not in self.reused and not (self.has_parent(block) and self.make_room(block, hit)):
            return
        self.reused[block] = self.reused.pop(block, False) or hit

    def has_parent(self, block):
        return len(block) == 1 or block[:-1] in self.reused

    def make_room(self, block, hit):
        if len(self.reused) < self.capacity:
            return True
        parents = {each[:-1] for each in (*self.reused, block)}
        once, again = (
            [b for b, r in self.reused.items() if r == kind and b not in parents] for kind in (0, 1)
        )
        crowded = sum(self.reused.values()) > 0.75 * self.capacity
        victims = again + once if crowded else once + again * hit
        if victims:
            del self.reused[victims[0]]
        return bool(victims)


@settings(deadline=None, max_examples=100, database=None)
@given(
    capacity=st.integers(1, 8),
    lines=st.lists(
        st.tuples(st.lists(st.integers(0, 2), min_size=1, max_size=4), st.booleans()), max_size=20
    ),
)
def test_eviction_agrees_with_a_simple_model(capacity, lines):
    store, model, names = store_for(capacity), Model(capacity), {}
    for values, hit in lines:
        for length, key in enumerate(put_line(store, blocks_of(*values), hit=hit), 1):
            names[key] = tuple(values[:length])
            model.put(names[key], hit)
        held = store.blocks.holds(list(names))
        assert {names[key] for key in held} == set(model.reused)
        assert held == set(store.blocks._storage.stored_keys())
    store.close()


def test_a_full_queue_refuses_writes_until_it_has_drained():
    writer, released, done = Writer(capacity=MB), threading.Event(), []
    writer.submit(Operation(released.wait))
    taken = [writer.submit(Operation(lambda: done.append(1), ORIGIN, size=MB // 5)) for _ in range(10)]
    released.set()
    writer.flush()
    assert sum(taken) == len(done) == 4
    assert writer.submit(Operation(done.clear, ORIGIN, size=MB // 5))
    writer.close()
    assert done == []


def test_requests_go_on_while_the_queue_is_full(monkeypatch):
    monkeypatch.setattr("reame.memory.tiers._QUEUE_BYTES", 20_000)
    with start() as engine, writer_held(engine):
        ask(engine, prose(0, 100))
        leave_the_model(engine)
        assert cached(engine, prose(0, 100) + "?") == 100
    assert 0 < len(block_files()) < 5


def test_text_seen_once_is_written_only_while_the_allowance_lasts():
    with start() as engine:
        memory(engine).blocks._policy.one_offs = Allowance(3 * 8 * BLOCK)  # A scripted cell has 8 bytes.
        ask(engine, prose(0, 10 * BLOCK), max_tokens=1)
        flush(engine)
        assert len(block_files()) == 3
        ask(engine, prose(0, 10 * BLOCK) + "?", max_tokens=1)
        flush(engine)
        assert len(block_files()) == 10


def test_the_allowance_refills_but_is_not_hoarded(monkeypatch):
    class Clock:
        now = 0
        monotonic = classmethod(lambda clock: clock.now)

    monkeypatch.setattr(saving, "time", Clock)
    allowance = Allowance(600)
    assert [allowance.spend(600), allowance.spend(1)] == [True, False]
    Clock.now = 3600
    assert [allowance.spend(101), allowance.spend(100)] == [False, True]
    Clock.now = 10**9
    assert [allowance.spend(601), allowance.spend(600)] == [False, True]
