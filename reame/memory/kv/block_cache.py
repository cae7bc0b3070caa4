"""Answers the engine's requests for blocks, and puts those that it hands over in their tiers."""

from collections.abc import Callable, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import TYPE_CHECKING

from reame._native import Blob
from reame.host.threads import adopt_this_thread
from reame.memory.cache import Cache
from reame.memory.kv.blocks import Block
from reame.memory.kv.lookup import Found, Lookup, Tier, cut_into_blocks, last_state
from reame.memory.kv.saving import Coverage, SavingPolicy, ToSave
from reame.memory.kv.session_blocks import SessionBlocks
from reame.memory.ownership import PUBLIC_TENANT, Identity, Origin
from reame.memory.tiers import CacheAccess, Tiers

if TYPE_CHECKING:
    from reame.memory.fleet.blocks import Fetched

# More would fill the writer's queue so far that it set to work beside the model.
_ADOPTED_BYTES = 96 << 20
_TOKEN_BYTES = 40  # In a Python list.


class BlockCache:
    def __init__(self, identity: Identity, tiers: Tiers, threads: int) -> None:
        self._block_tokens = identity.block_tokens
        self._public = identity.origin(PUBLIC_TENANT)
        self._tiers = tiers
        self._readers = ThreadPoolExecutor(
            threads, thread_name_prefix="reame-reader", initializer=adopt_this_thread
        )
        self._lookup = Lookup(identity, self._readers, self._drop_damaged)
        self._policy = SavingPolicy(identity, tiers.disk.blocks.budget if tiers.disk else 0)

    def fetch(
        self, access: CacheAccess, tokens: Sequence[int], resident: int, shared: int
    ) -> tuple[Found, ToSave]:
        """The blocks beyond `resident`, and what to save. Another request has the first `shared` tokens."""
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
            state_at = self._last_state(access, line, public, fetched)
        except OSError as error:
            self._tiers.writer.warn(error)
            public, public_until = self._public_start(access, tokens, [ram])
            found, stored, state_at = self._lookup.find(local, line, resident, public), 0, 0

        if access.seen_until is None:  # After a preemption, it would find its own text.
            access.seen_until = max(resident, shared, found.common)
        access.public_until = min(public_until, found.damaged_at)
        self._note_use(access, found, {block.parent for block in public})
        resumes_at = found.blocks[-1][1] if found.blocks else resident
        if found.damaged_at < len(tokens):
            stored, state_at = min(stored, found.damaged_at), 0
        coverage = Coverage(stored, min(found.common, found.damaged_at), resumes_at, state_at)
        return found, self._policy.to_save(access, len(tokens), coverage)

    def keep(self, access: CacheAccess, block: Block, data: Blob) -> None:
        if access.captured is not None:
            access.captured.append((block, data))
            return
        if block.end <= access.public_until and not block.is_state:
            return
        origin, size = access.origin, len(data)
        self._policy.note(block, size)
        hit = access.deliberate or access.is_prefix or block.end <= (access.seen_until or 0)
        put = self._putting(block, data, origin, hit=hit, grafted=block.position <= access.public_until)
        self._tiers.in_ram(access, put)
        to_disk, to_fleet = self._tiers.reaches_disk(access), self._tiers.reaches_fleet(access)
        may_last = (to_disk or to_fleet) and (hit or self._policy.may_last(access, size))
        if may_last and (block.is_state or block.end > access.shared_until):
            self._tiers.in_fleet(
                access,
                lambda shared: shared.blocks.put(origin, block, data, compress=not shared.writer.model_busy),
                size,
                block.key,
            )
        if to_disk and not access.skipped_block:
            allowed = may_last and (hit or self._policy.one_offs.spend(size))
            queued = allowed and self._tiers.on_disk(access, put, size, block.key)
            access.skipped_block = not queued and not block.is_state  # Its children could never be reached.

    def claim(self, access: CacheAccess, tokens: Sequence[int]) -> None:
        """Tags a finished request's blocks, including those that another request saved for it."""
        origin = access.origin
        if origin.tags:
            line = cut_into_blocks(origin.root, tokens, self._block_tokens)
            self._tiers.in_index(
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
                put = self._putting(block, data, origin, hit=True, grafted=block.position <= public_until)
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

    def _last_state(
        self, access: CacheAccess, line: Sequence[Block], public: Sequence[Block], fetched: "Fetched | None"
    ) -> int:
        """Where the line's last recurrent state lies, in the places that `_stored` looks at."""
        if self._lookup.identity.rewinds:
            return 0
        lasting = (
            self._tiers.disk if self._tiers.disk and self._tiers.reaches_disk(access) else self._tiers.ram
        )
        tiers: list[Tier] = [lasting.blocks, fetched] if fetched else [lasting.blocks]
        # One that waits to be written is in RAM meanwhile.
        pending = self._tiers.writer.pending_keys()
        queued = [
            state for state in last_state([self._tiers.ram.blocks], line, public) if state.key in pending
        ]
        return max((state.end for state in [*last_state(tiers, line, public), *queued]), default=0)

    def _putting(
        self, block: Block, data: Blob, origin: Origin, *, hit: bool, grafted: bool
    ) -> Callable[[Cache], None]:
        """Compression saves a seventh of the room, which is not worth a core that the model is using."""
        writer = self._tiers.writer
        return lambda store: store.blocks.put(
            block, data, origin, hit=hit, grafted=grafted, compress=not writer.model_busy
        )

    def _drop_damaged(self, tier: Tier, key: bytes) -> None:
        if isinstance(tier, SessionBlocks):
            tier.remove(key)
        elif tier is not self._tiers.ram.blocks:
            self._tiers.soon(lambda disk: disk.blocks.remove(key))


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
