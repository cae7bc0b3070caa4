"""KV blocks in the store. A request reads what it lacks in one go, before it looks through its tiers.

A block's tokens lie in its own entry alone, where an erasure finds them. So a sibling is found through
pointers, from the hash of each of its starts, and a recurrent state through the set of their lengths.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from reame._native import Blob
from reame.memory.fleet.connection import PATIENCE_SECONDS, Connection
from reame.memory.fleet.costs import Costs
from reame.memory.fleet.keyspace import Kind
from reame.memory.index import tokens as packing
from reame.memory.kv import block_file
from reame.memory.kv.blocks import Block
from reame.memory.kv.lookup import Reach
from reame.memory.ownership import Origin

_POINTER_STEP = 8
_COUNT_BYTES = 2
# A read is given up when it takes this many times what was expected.
_SLACK = 3
# Enough to keep a link busy. Asked for all at once, the store would first copy it all into new pages.
_BYTES_AHEAD = 2 << 20


class Wanted(NamedTuple):
    """A block of the line, in the chain of one tenant."""

    tenant: str
    block: Block

    def start(self, length: int, *, is_state: bool = False) -> "Wanted":
        return Wanted(self.tenant, replace(self.block, tokens=self.block.tokens[:length], is_state=is_state))


class Offer(NamedTuple):
    """An entry that agrees with the line at least as far as `wanted` goes."""

    wanted: Wanted
    key: bytes
    size: int


@dataclass
class Fetched:
    """A tier that lasts for one request."""

    held: set[bytes] = field(default_factory=set)
    """The line's blocks that the store has, whether or not they were read."""
    blocks: dict[bytes, tuple[Block, Blob]] = field(default_factory=dict)

    def holds(self, keys: Sequence[bytes]) -> set[bytes]:
        return self.blocks.keys() & keys

    def neighbours(self, wanted: Block) -> list[Block]:
        return self._children(wanted.parent, is_state=False)

    def states(self, wanted: Block) -> list[Block]:
        states = self._children(wanted.parent, is_state=True)
        return [state for state in states if list(wanted.tokens[: len(state.tokens)]) == state.tokens]

    def load(self, key: bytes) -> Blob | None:
        return self.blocks[key][1]

    def _children(self, parent: bytes, *, is_state: bool) -> list[Block]:
        return [b for b, _ in self.blocks.values() if (b.parent, b.is_state) == (parent, is_state)]


@dataclass(frozen=True)
class SharedBlocks:
    link: Connection
    costs: Costs
    lifetime: int
    """The seconds for which an entry outlives its last use."""

    def put(self, origin: Origin, block: Block, data: Blob, *, compress: bool = True) -> None:
        wanted, client = Wanted(origin.tenant, block), self.link.client
        if client.expire(name := self._name(wanted), self.lifetime):
            return
        count = len(block.tokens)
        body = (
            count.to_bytes(_COUNT_BYTES, "little")
            + packing.pack(block.tokens)
            + block_file.encode(block.key, data, compress=compress)
        )
        pipe = client.pipeline(transaction=False)
        pipe.set(name, self.link.entries.wrap(name, origin.tags, body), ex=self.lifetime)
        if block.is_state:
            lengths = self._name(wanted, "states", block.parent)
            pipe.sadd(lengths, count).expire(lengths, self.lifetime)
        else:
            for length in range(_POINTER_STEP, count + 1, _POINTER_STEP):
                pipe.set(self._name(wanted.start(length), "start"), block.key, ex=self.lifetime)
        pipe.execute()

    def fetch(
        self, chains: Mapping[str, Sequence[Block]], local: Reach, readers: Executor, *, rewinds: bool
    ) -> Fetched | None:
        """`chains` has one line under each tenant whose blocks may be read. None if the store is silent."""
        path = [[*map(Wanted, chains, twins)] for twins in zip(*chains.values(), strict=True)]
        if not path or not self.costs.is_worth(path[-1][0].block.end):
            return None
        if (survey := self.link.ask(lambda: self._survey(path, local, rewinds), self._patience())) is None:
            return None
        held, offers = survey
        fetched, size = Fetched(held), sum(offer.size for offer in offers)
        if not offers or not self.costs.is_worth(offers[-1].wanted.block.end - local.resumes_at, size):
            return fetched
        start = time.monotonic()
        read = self.link.ask(lambda: self._read(offers, readers), self._patience(size))
        self.costs.moved(size, time.monotonic() - start)
        if read is None:
            return None
        fetched.blocks = {block.key: (block, data) for block, data in filter(None, read)}
        fetched.held -= {offer.key for offer in offers} - fetched.blocks.keys()
        return fetched

    def _patience(self, size: int = 0) -> float:
        return PATIENCE_SECONDS + _SLACK * self.costs.fetching(size)

    def _survey(
        self, path: Sequence[Sequence[Wanted]], local: Reach, rewinds: bool
    ) -> tuple[set[bytes], list[Offer]]:
        """Which of the line's blocks the store has, and the entries that would take a request further."""
        held = self._offers((each, each.block.key) for twins in path for each in twins)
        by_position = {offer.wanted.block.position: offer for offer in held}
        lacking = [twins for twins in path if twins[0].block.end > local.agrees_to]
        run = takewhile(lambda twins: twins[0].block.position in by_position, lacking)
        offers = [by_position[twins[0].block.position] for twins in run]
        parting = lacking[len(offers)] if len(offers) < len(lacking) else ()
        if rewinds:
            offers += self._sibling(parting, local.agrees_to)
        else:
            reached = path[: len(path) - len(lacking) + len(offers) + 1]
            offers = self._up_to_state([each for twins in reached for each in twins], offers, local)
        return {offer.key for offer in held}, offers

    def _sibling(self, twins: Sequence[Wanted], beyond: int) -> list[Offer]:
        starts = [
            each.start(length)
            for each in twins
            for length in range(_POINTER_STEP, len(each.block.tokens) + 1, _POINTER_STEP)
            if each.block.position + length > beyond
        ]
        keys = self.link.client.mget([self._name(start, "start") for start in starts]) if starts else []
        return _furthest(self._offers((start, key) for start, key in zip(starts, keys, strict=True) if key))

    def _up_to_state(self, reached: Sequence[Wanted], blocks: list[Offer], local: Reach) -> list[Offer]:
        """A recurrent model can use blocks only as far as a state, which comes last."""
        reached = [each for each in reached if each.block.end > local.resumes_at]
        pipe = self.link.client.pipeline(transaction=False)
        for each in reached:
            pipe.smembers(self._name(each, "states", each.block.parent))
        states = [
            each.start(length, is_state=True)
            for each, lengths in zip(reached, pipe.execute(), strict=True)
            for length in range(1, len(each.block.tokens) + 1)
            if b"%d" % length in lengths and each.block.position + length > local.resumes_at
        ]
        for state in _furthest(self._offers((state, state.block.key) for state in states)):
            end = state.wanted.block.end
            blocks = [offer for offer in blocks if offer.wanted.block.position < end]
            if end > max([local.agrees_to, *(offer.wanted.block.end for offer in blocks)]):
                last = state.wanted.start(len(state.wanted.block.tokens))
                blocks += self._offers([(last, last.block.key)])
            return [*blocks, state]
        return []

    def _offers(self, candidates: Iterable[tuple[Wanted, bytes]]) -> list[Offer]:
        """Those that the store has, which counts as a use."""
        pipe, asked = self.link.client.pipeline(transaction=False), list(candidates)
        for wanted, key in asked:
            pipe.strlen(name := self._name(wanted, key=key)).expire(name, self.lifetime)
        sizes = pipe.execute()[::2]
        return [Offer(*each, size) for each, size in zip(asked, sizes, strict=True) if size]

    def _read(self, offers: Sequence[Offer], readers: Executor) -> list[tuple[Block, Blob] | None]:
        """Each entry is opened while the next ones are on their way, which a `Pipeline` would not allow."""
        names = [self._name(offer.wanted, key=offer.key) for offer in offers]
        entries = self.link.get_each(names, ahead=1 + _BYTES_AHEAD // offers[0].size)
        try:
            read = list(readers.map(self._open, offers, entries))
        except RuntimeError:  # Executors refuse work once the main thread has ended, though others go on.
            return []
        finally:
            entries.close()
        if bad := [name for name, opened in zip(names, read, strict=True) if opened is None]:
            self.link.client.unlink(*bad)  # Or they would keep sound ones out.
        return read

    def _open(self, offer: Offer, entry: bytes | None) -> tuple[Block, Blob] | None:
        name = self._name(offer.wanted, key=offer.key)
        if body := self.link.entries.unwrap(name, entry, has_checksum=True):
            end = _COUNT_BYTES + packing.SIZE * int.from_bytes(body[:_COUNT_BYTES], "little")
            # Its key is derived from our own chain, so a pointer cannot bring in a block from another.
            block = replace(offer.wanted.block, tokens=packing.unpack(bytes(body[_COUNT_BYTES:end])))
            data = block_file.decode(block.key, body[end:])
            return None if data is None else (block, data)
        return None

    def _name(self, wanted: Wanted, kind: Kind = "block", key: bytes | None = None) -> str:
        return self.link.entries.name(wanted.tenant, kind, key or wanted.block.key)


def _furthest(offers: list[Offer]) -> list[Offer]:
    """One, or none."""
    return sorted(offers, key=lambda offer: offer.wanted.block.end)[-1:]
