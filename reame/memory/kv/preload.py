"""Brings the hottest prefixes back after a start."""

from collections.abc import Iterator
from typing import NamedTuple

from reame.memory.cache import Cache
from reame.memory.kv.blocks import HotBlock
from reame.memory.kv.lookup import cut_into_blocks
from reame.memory.ownership import Identity, Origin
from reame.memory.tiers import Tiers

_HOT_BLOCKS = 256
_RAM_SHARE = 0.5  # The rest is for what the new process meets.
_MOST_RECOMPUTED = 4


class Outdated(NamedTuple):
    """A hot prefix whose KV another build or other settings computed."""

    origin: Origin
    tokens: list[int]


def preload(identity: Identity, tiers: Tiers, disk: Cache) -> Iterator[Outdated | None]:
    """Copies hot blocks to RAM, yielding None after each so that the caller can give way to requests.
    Then yields the hot prefixes that have to be recomputed from their tokens."""
    room = tiers.ram.blocks.budget * _RAM_SHARE
    for hot in disk.blocks.hottest(identity, _HOT_BLOCKS, outdated=False):
        if (data := disk.blocks.load(hot.block.key)) is None:
            continue
        if (room := room - len(data)) < 0:
            break
        origin = identity.origin_in(hot.tenant, hot.space, hot.tags)
        grafted = not disk.blocks.holds([hot.block.parent])
        tiers.ram.blocks.put(hot.block, data, origin, hit=True, grafted=grafted)
        yield None

    for chain in _chains(disk.blocks.hottest(identity, _HOT_BLOCKS, outdated=True))[:_MOST_RECOMPUTED]:
        origin = identity.origin_in(
            chain[0].tenant, chain[0].space, frozenset().union(*(h.tags for h in chain))
        )
        tokens = [token for hot in chain for token in hot.block.tokens]
        last = cut_into_blocks(origin.root, tokens, identity.block_tokens)[-1]
        # It may have been erased meanwhile, or recomputed at an earlier start.
        if disk.blocks.holds([chain[-1].block.key, last.key]) == {chain[-1].block.key}:
            yield Outdated(origin, tokens)


def _chains(blocks: list[HotBlock]) -> list[list[HotBlock]]:
    """Every path from a root to a leaf, the hottest first. Parents come before their children."""
    paths: dict[bytes, list[HotBlock]] = {}
    for hot in blocks:
        if not hot.block.is_state and (hot.block.position == 0 or hot.block.parent in paths):
            paths[hot.block.key] = [*paths.get(hot.block.parent, []), hot]
    parents = {path[-1].block.parent for path in paths.values()}
    return [path for key, path in paths.items() if key not in parents]
