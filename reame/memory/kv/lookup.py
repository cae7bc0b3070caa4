"""Finds and loads the longest stored prefix of a sequence of tokens, across the tiers."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple, Protocol

from reame._native import Blob, chain_keys, common_prefix
from reame.memory.kv.blocks import Block
from reame.memory.ownership import Identity


class Tier(Protocol):
    def holds(self, keys: Sequence[bytes]) -> set[bytes]: ...
    def neighbours(self, wanted: Block) -> list[Block]: ...
    def states(self, wanted: Block) -> list[Block]: ...
    def load(self, key: bytes) -> Blob | None: ...


Twins = Sequence[Block]
"""The same tokens at the same position, in each chain that a request may read. Their KV is the same too."""


class Link(NamedTuple):
    """A stored block, and the position up to which it agrees with the line."""

    tiers: list[Tier]
    """Those that have it, fastest first."""
    block: Block
    end: int


class Reach(NamedTuple):
    """How far into a line some tiers, and what is resident, would take a request."""

    agrees_to: int
    resumes_at: int
    """For a recurrent model, the last state before that."""


class Loaded(NamedTuple):
    link: Link
    data: Blob | None
    damaged: bool
    """A tier that promised it could not deliver."""


@dataclass
class Found:
    blocks: list[tuple[int, int, Blob]] = field(default_factory=list)
    state: Blob | None = None
    whole: list[tuple[Block, Blob]] = field(default_factory=list)
    """What was loaded that holds the line's own text and no other."""
    common: int = 0
    """How far the line agrees with what is stored, whether or not a recurrent model can resume there."""
    damaged_at: int = sys.maxsize
    """Where a block that the index promised failed to load."""
    used: list[Block] = field(default_factory=list)
    """The entries that the line has in common with earlier ones."""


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

    def find(
        self, tiers: Sequence[Tier], line: Sequence[Block], resident: int, public: Sequence[Block] = ()
    ) -> Found:
        """What `tiers`, fastest first, hold of `line` beyond its first `resident` tokens.

        `public` is the start of the same line in the public chain, whose blocks serve as well as its own.
        """
        path = _path(line, public)
        links = _follow(tiers, path, resident)
        found = Found(common=links[-1].end if links else 0)
        # A sibling that parts from the line holds someone else's text, and was not itself reused.
        found.used = [link.block for link in links if link.end in (link.block.end, line[-1].end)]

        end, state = found.common, None
        if not self.identity.rewinds:
            state = _last_state(tiers, path, resident, end)
            end = state.end if state else 0
        wanted = [link for link in links if max(link.block.position, resident) < min(link.end, end)]

        # All are tried, so that one request finds, and mends, all the damage on its line.
        loaded = self._load_all([*wanted, state] if state else wanted)
        found.damaged_at = min(
            (each.link.block.position for each in loaded if each.damaged), default=sys.maxsize
        )
        for link, data, _ in loaded:
            if data is None:
                break
            if link is state:
                found.state = data
                found.used.append(link.block)
            else:
                found.blocks.append((link.block.position, min(link.end, end), data))
            if link.end == link.block.end:
                found.whole.append((link.block, data))
        if state and found.state is None:
            found.blocks.clear()
        return found

    def reach(
        self, tiers: Sequence[Tier], line: Sequence[Block], resident: int, public: Sequence[Block]
    ) -> Reach:
        """Asks the indexes, and loads nothing."""
        path = _path(line, public)
        end = max([resident, *(link.end for link in _follow(tiers, path, resident))])
        if self.identity.rewinds:
            return Reach(end, end)
        state = _last_state(tiers, path, resident, end)
        return Reach(end, state.end if state else resident)

    def _load_all(self, links: Sequence[Link]) -> list[Loaded]:
        try:
            loading = self.readers.map(self._load, links)
        except RuntimeError:  # Executors refuse work once the main thread has ended, though others go on.
            loading = map(self._load, links)
        return list(loading)

    def _load(self, link: Link) -> Loaded:
        for failures, tier in enumerate(link.tiers):
            if (data := tier.load(link.block.key)) is not None:
                return Loaded(link, data, damaged=failures > 0)
            self.on_damaged(tier, link.block.key)
        return Loaded(link, None, damaged=True)


def last_state(tiers: Sequence[Tier], line: Sequence[Block], public: Sequence[Block]) -> list[Block]:
    """The last recurrent state on a line, or none."""
    link = _last_state(tiers, _path(line, public), 0, line[-1].end) if line else None
    return [link.block] if link else []


def _path(line: Sequence[Block], public: Sequence[Block]) -> list[Twins]:
    return [[own, twin] if twin else [own] for own, twin in zip_longest(line, public)]


def _follow(tiers: Sequence[Tier], path: Sequence[Twins], resident: int) -> list[Link]:
    """Whole blocks while there are any, then the sibling with the most tokens in common."""
    keys = [block.key for twins in path for block in twins]
    held = [(tier, tier.holds(keys)) for tier in tiers]
    links = []
    for twins in path:
        if whole := [Link([tier], b, b.end) for tier, its_keys in held for b in twins if b.key in its_keys]:
            links.append(_longest(whole))
            continue
        siblings = [
            Link([tier], sibling, block.position + common)
            for tier in tiers
            for block in twins
            for sibling in tier.neighbours(block)
            if (common := common_prefix(sibling.tokens, block.tokens))
        ]
        if siblings:
            links.append(_longest(siblings))
        if twins[0].end > resident:  # A gap in what is resident anyway does no harm.
            break
    return links


def _last_state(tiers: Sequence[Tier], path: Sequence[Twins], after: int, until: int) -> Link | None:
    for twins in reversed(path):
        states = [
            Link([tier], state, state.end)
            for tier in tiers
            for block in twins
            if block.end > after and block.position < until
            for state in tier.states(block)
            if after < state.end <= until
        ]
        if states:
            return _longest(states)
    return None


def _longest(links: Sequence[Link]) -> Link:
    """The link that goes furthest, with every tier that has its block."""
    best = max(links, key=lambda link: link.end)
    return best._replace(tiers=[t for link in links if link.block.key == best.block.key for t in link.tiers])
