"""Tasks' states share the cache's budget with blocks, and go as blocks do."""

import random
from contextlib import closing
from dataclasses import replace

import pytest

from reame.memory.cache import Cache
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope, digest, hash_tag
from tests.memory.helpers import ORIGIN, disk_usage, files, put_line

BUDGET = 1 << 20


@pytest.fixture
def cache(reame_home):
    with closing(Cache(reame_home / "cache", BUDGET)) as cache:
        yield cache


def put(cache, number, origin=ORIGIN):
    cache.states.put(key := digest(str(number)), content := random.Random(number).randbytes(20_001), origin)
    return key, content


def test_they_push_blocks_out_of_half_the_budget_and_no_more(cache, reame_home):
    for start in range(40):
        put_line(cache, [start] * 8, size=20_000)
    alone = cache.blocks.totals().bytes
    entries = [put(cache, number) for number in range(40)]
    put_line(cache, [99] * 8, size=20_000)
    assert alone > 0.9 * cache.blocks.budget
    assert 0.4 * alone < cache.blocks.totals().bytes < 0.6 * alone
    assert disk_usage(reame_home / "cache") <= BUDGET
    assert [cache.states.get(key) for key, _ in (entries[0], entries[-1])] == [None, entries[-1][1]]


def test_a_damaged_one_is_a_miss(cache, reame_home):
    key, content = put(cache, 1)
    [path] = files(reame_home / "cache" / "states")
    path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    assert cache.states.get(key) is None
    assert Maintenance.of(None).verify().removed == 1
    assert cache.states.get(put(cache, 1)[0]) == content


def test_they_go_by_their_tags(cache, reame_home):
    put(cache, 1, replace(ORIGIN, tags=frozenset([hash_tag("ann")])))
    key, _ = put(cache, 2)
    assert Maintenance.of(None).erase(Scope(tag=hash_tag("ann")))["states"] == 1
    assert [path.stem for path in files(reame_home / "cache" / "states")] == [key.hex()]
