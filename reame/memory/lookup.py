"""Finds and loads the longest stored prefix of a line of tokens, across the tiers."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from reame._native import Blob, chain_keys, common_prefix
from reame.memory.blocks import Block
from reame.memory.origin import Identity


class Tier(Protocol):
    def holds(self, keys: Sequence[bytes]) -> set[bytes]: ...
    def neighbours(self, wanted: Block) -> list[Block]: ...
    def states(self, wanted: Block) -> list[Block]: ...
    def load(self, key: bytes) -> Blob | None: ...


class Link(NamedTuple):
    """A stored block, and the position up to which it agrees with the line."""

    tier: Tier
    block: Block
    end: int


@dataclass
class Found:
    blocks: list[tuple[int, int, Blob]] = field(default_factory=list)
    state: Blob | None = None
    common: int = 0
    """How far the line agrees with what is stored, whether or not a recurrent model can resume there."""
    damaged_at: int = sys.maxsize
    """Where a block that the index promised failed to load."""
    used: list[bytes] = field(default_factory=list)
    """The keys of the entries that the line has in common with earlier ones."""


def cut_into_blocks(root: bytes, tokens: Sequence[int], size: int) -> list[Block]:
    starts = range(0, len(tokens), size)
    parents = chain_keys(root, tokens, size)
    return [
        Block(parent, start, tokens[start : start + size])
        for parent, start in zip(parents, starts, strict=False)
    ]


@dataclass(frozen=True)
class Lookup:
    identity: Identity
    readers: Executor
    on_damaged: Callable[[Tier, bytes], None]

    def find(self, tiers: Sequence[Tier], line: Sequence[Block], resident: int) -> Found:
        """What `tiers`, fastest first, hold of `line` beyond its first `resident` tokens."""
        links = _follow(tiers, line, resident)
        found = Found(common=links[-1].end if links else 0)
        # A sibling that merely starts alike holds someone else's text, and was not itself reused.
        found.used = [link.block.key for link in links if 2 * link.end > link.block.position + link.block.end]

        end, state = found.common, None
        if not self.identity.rewinds:
            state = _last_state(tiers, line, resident, end)
            end = state.end if state else 0
        wanted = [link for link in links if max(link.block.position, resident) < min(link.end, end)]

        for link, data in zip(wanted, self.readers.map(self._load, wanted), strict=True):
            if data is None:
                found.damaged_at = link.block.position
                break
            found.blocks.append((link.block.position, min(link.end, end), data))
        if state:
            found.state = self._load(state) if len(found.blocks) == len(wanted) else None
            found.used.append(state.block.key)
            if found.state is None:
                found.blocks.clear()
        return found

    def _load(self, link: Link) -> Blob | None:
        data = link.tier.load(link.block.key)
        if data is None:
            self.on_damaged(link.tier, link.block.key)
        return data


def _follow(tiers: Sequence[Tier], line: Sequence[Block], resident: int) -> list[Link]:
    """Whole blocks while there are any, then the sibling with the most tokens in common."""
    keys = [block.key for block in line]
    held = [tier.holds(keys) for tier in tiers]
    links = []
    for block in line:
        if holders := [tier for tier, its_keys in zip(tiers, held, strict=True) if block.key in its_keys]:
            links.append(Link(holders[0], block, block.end))
            continue
        siblings = [
            Link(tier, sibling, block.position + common)
            for tier in tiers
            for sibling in tier.neighbours(block)
            if (common := common_prefix(sibling.tokens, block.tokens))
        ]
        if siblings:
            links.append(max(siblings, key=lambda link: link.end))
        if block.end > resident:  # A gap in what is resident anyway does no harm.
            break
    return links


def _last_state(tiers: Sequence[Tier], line: Sequence[Block], after: int, until: int) -> Link | None:
    for block in reversed(line):
        if block.end > after and block.position < until:
            states = [Link(t, s, s.end) for t in tiers for s in t.states(block) if after < s.end <= until]
            if states:
                return max(states, key=lambda link: link.end)
    return None
