"""Answers the engine's requests for blocks, and decides which of the blocks it saves are worth a write."""

import time
from collections.abc import Callable, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import TYPE_CHECKING

from reame._native import Blob
from reame.host.threads import adopt_this_thread
from reame.memory.cache import Cache
from reame.memory.kv.blocks import Block
from reame.memory.kv.lookup import Found, Lookup, Tier, cut_into_blocks
from reame.memory.kv.session_blocks import SessionBlocks
from reame.memory.ownership import PUBLIC_TENANT, Identity, Origin
from reame.memory.tiers import CacheAccess, Tiers

if TYPE_CHECKING:
    from reame.memory.fleet.blocks import Fetched

# Text that is seen once may fill the disk's budget at once, and then four times a day. Unbounded, a busy
# server would write a terabyte a day that nobody reads.
_REFILL_SECONDS = 6 * 3600
# More would fill the writer's queue so far that it set to work beside the model.
_ADOPTED_BYTES = 96 << 20
_TOKEN_BYTES = 40  # In a Python list.


class Allowance:
    """A bucket of bytes that refills at a steady rate."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._left = float(capacity)
        self._updated = time.monotonic()

    def spend(self, size: int) -> bool:
        now = time.monotonic()
        self._left = min(
            self._capacity, self._left + self._capacity * (now - self._updated) / _REFILL_SECONDS
        )
        self._updated = now
        if size > self._left:
            return False
        self._left -= size
        return True


class BlockCache:
    def __init__(self, identity: Identity, tiers: Tiers, threads: int) -> None:
        self._block_tokens = identity.block_tokens
        self._public = identity.origin(PUBLIC_TENANT)
        self._tiers = tiers
        self._readers = ThreadPoolExecutor(
            threads, thread_name_prefix="reame-reader", initializer=adopt_this_thread
        )
        self._lookup = Lookup(identity, self._readers, self._drop_damaged)
        self._one_offs = Allowance(tiers.disk.blocks.budget if tiers.disk else 0)

    def fetch(self, access: CacheAccess, tokens: Sequence[int], resident: int) -> tuple[Found, int]:
        """The blocks beyond `resident`, and how many of the tokens need no saving."""
        line = cut_into_blocks(access.origin.root, tokens, self._block_tokens)
        ram, *disk = (store.blocks for store in self._tiers.readable())
        local: list[Tier] = [ram, access.session] if access.session else [ram]
        try:
            fetched = self._ask_fleet(access, tokens, line, resident, [*local, *disk])
            behind: list[Tier] = [*disk, fetched] if fetched else [*disk]
            public, public_until = self._public_start(access, tokens, [ram, *behind])
            found = self._lookup.find([*local, *behind], line, resident, public)
            if fetched:
                access.shared_until = _held_until(line, fetched.held, public_until)
                self._adopt(access, found, fetched, line, public_until)
            stored = self._stored(access, line, public_until, fetched.blocks.keys() if fetched else set())
            if fetched and access.may_write and self._tiers.reaches_fleet(access):
                stored = min(stored, access.shared_until)  # So a store that has lost them gets them again.
        except OSError as error:
            self._tiers.writer.warn(error)
            public, public_until = self._public_start(access, tokens, [ram])
            found, stored = self._lookup.find(local, line, resident, public), 0

        access.seen_until = max(resident, found.common)
        access.public_until = min(public_until, found.damaged_at)
        self._note_use(access, found, {block.parent for block in public})
        return found, min(stored, found.damaged_at)

    def keep(self, access: CacheAccess, block: Block, data: Blob) -> None:
        if access.captured is not None:
            access.captured.append((block, data))
            return
        if block.end <= access.public_until and not block.is_state:
            return
        origin = access.origin
        hit = access.deliberate or block.end <= access.seen_until
        put = _putting(block, data, origin, hit=hit, grafted=block.position <= access.public_until)
        self._tiers.in_ram(access, put)
        if block.is_state or block.end > access.shared_until:
            self._tiers.in_fleet(
                access, lambda shared: shared.blocks.put(origin, block, data), len(data), block.key
            )
        if access.skipped_block or not self._tiers.reaches_disk(access):
            return
        queued = (hit or self._one_offs.spend(len(data))) and self._tiers.on_disk(
            access, put, len(data), block.key
        )
        access.skipped_block = not queued and not block.is_state  # Its children could never be reached.

    def claim(self, access: CacheAccess, tokens: Sequence[int]) -> None:
        """Tags a finished request's blocks, including those that another request saved for it."""
        origin = access.origin
        if origin.tags:
            line = cut_into_blocks(origin.root, tokens, self._block_tokens)
            self._tiers.on_disk(
                access, lambda store: store.blocks.claim(line, origin), _TOKEN_BYTES * len(tokens)
            )

    def close(self) -> None:
        self._readers.shutdown()

    def _ask_fleet(
        self,
        access: CacheAccess,
        tokens: Sequence[int],
        line: Sequence[Block],
        resident: int,
        tiers: Sequence[Tier],
    ) -> "Fetched | None":
        if not (shared := self._tiers.shared) or not shared.link.is_up:
            return None
        chains = {
            access.origin.tenant: line,
            PUBLIC_TENANT: cut_into_blocks(self._public.root, tokens, self._block_tokens),
        }
        reach = self._lookup.reach(tiers, line, resident, self._public_start(access, tokens, tiers)[0])
        if fetched := shared.blocks.fetch(
            chains, reach, self._readers, rewinds=self._lookup.identity.rewinds
        ):
            fetched.held |= shared.writer.pending_keys()
        return fetched

    def _adopt(
        self, access: CacheAccess, found: Found, fetched: "Fetched", line: Sequence[Block], public_until: int
    ) -> None:
        """Queues for the disk the start of what came from the fleet. The rest follows on its next use."""
        origin, own, room = access.origin, {block.parent for block in line}, _ADOPTED_BYTES
        for block, data in found.whole if self._tiers.reaches_disk(access) else ():
            if block.key in fetched.blocks and block.parent in own and (room := room - len(data)) >= 0:
                put = _putting(block, data, origin, hit=True, grafted=block.position <= public_until)
                self._tiers.on_disk(access, put, len(data), block.key)

    def _public_start(
        self, access: CacheAccess, tokens: Sequence[int], tiers: Sequence[Tier]
    ) -> tuple[list[Block], int]:
        """The line in the public chain up to its first block that is missing, and where that one starts."""
        if access.origin.root == self._public.root:
            return [], 0
        line = cut_into_blocks(self._public.root, tokens, self._block_tokens)
        keys = [block.key for block in line]
        start = _start_within(line, {key for tier in tiers for key in tier.holds(keys)})
        return line[: len(start) + 1], start[-1].end if start else 0

    def _note_use(self, access: CacheAccess, found: Found, public_parents: set[bytes]) -> None:
        """A public block takes no reader's tag, or forgetting the reader would erase it. Nor does it move to
        RAM, where its speed would tell other tenants how far someone's prompt had followed it."""
        origin = access.origin
        own = [block.key for block in found.used if block.parent not in public_parents]
        public = [block.key for block in found.used if block.parent in public_parents]

        def touch(store: Cache) -> None:  # It must not refer to `found`, whose KV the queue would then hold.
            store.blocks.touch(own, origin, hit=True)
            if public:
                store.blocks.touch(public, self._public, hit=True)

        self._tiers.annotate(access, touch)
        loaded = [(block, data) for block, data in found.whole if block.parent not in public_parents]
        self._tiers.in_ram(access, lambda store: _promote(store, loaded, access))

    def _stored(
        self, access: CacheAccess, line: Sequence[Block], public_until: int, fetched: Set[bytes]
    ) -> int:
        """How far the most lasting place that this request writes to has the line, or the fleet gave it."""
        keys = [block.key for block in line]
        if access.captured is not None:  # A saved session keeps all its KV, since the cache may not.
            held = access.session.holds(keys) if access.session else set()
            public_until = 0
        elif self._tiers.disk and self._tiers.reaches_disk(access):
            held = self._tiers.writer.pending_keys() | self._tiers.disk.blocks.holds(keys) | fetched
        else:
            held = self._tiers.ram.blocks.holds(keys) | fetched
        return _held_until(line, held, public_until)

    def _drop_damaged(self, tier: Tier, key: bytes) -> None:
        if isinstance(tier, SessionBlocks):
            tier.remove(key)
        elif tier is not self._tiers.ram.blocks:
            self._tiers.soon(lambda disk: disk.blocks.remove(key))


def _putting(
    block: Block, data: Blob, origin: Origin, *, hit: bool, grafted: bool
) -> Callable[[Cache], None]:
    return lambda store: store.blocks.put(block, data, origin, hit=hit, grafted=grafted)


def _start_within(line: Sequence[Block], keys: set[bytes]) -> list[Block]:
    return list(takewhile(lambda block: block.key in keys, line))


def _held_until(line: Sequence[Block], held: set[bytes], public_until: int) -> int:
    public = {block.key for block in line if block.end <= public_until}
    return sum(len(block.tokens) for block in _start_within(line, held | public))


def _promote(ram: Cache, blocks: Sequence[tuple[Block, Blob]], access: CacheAccess) -> None:
    held = ram.blocks.holds([block.key for block, _ in blocks])
    for block, data in blocks:
        if block.key not in held:
            ram.blocks.put(
                block, data, access.origin, hit=True, grafted=block.position <= access.public_until
            )
