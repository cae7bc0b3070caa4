"""The cache's tiers (RAM, disk and the fleet's store), and which of them a request may write to."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reame._native import Blob
from reame.memory.cache import Cache
from reame.memory.kv.blocks import Block
from reame.memory.kv.session_blocks import SessionBlocks
from reame.memory.ownership import Origin, Scope
from reame.memory.writer import Operation, Writer

if TYPE_CHECKING:
    from reame.memory.fleet.tier import FleetTier

# Enough to ride out a prompt's worth of blocks. Past it, writes are dropped and requests go on.
_QUEUE_BYTES = 256 << 20


@dataclass(eq=False)
class CacheAccess:
    """One request's dealings with the cache."""

    origin: Origin
    deliberate: bool = False
    """It was made in order to be remembered."""
    is_prefix: bool = False
    """Other requests are known to begin with all of it."""
    is_row: bool = False
    """It is one of many that differ in a text, and nothing will follow that text."""
    checkpoints: Sequence[int] = ()
    """Its prompt's breakpoints, and then the end of its last message. Only for a recurrent model."""
    ram_only: bool = False
    """Its text may go neither to the disk nor to the fleet."""
    session: SessionBlocks | None = None
    captured: list[tuple[Block, Blob]] | None = None
    """When a list, collects every block that the session lacks, in place of the cache."""
    seen_until: int | None = None
    """How many of its tokens another request had too, once that has been looked up."""
    is_short: bool = False
    """What follows those is too short to be a document."""
    public_until: int = 0
    """How many of its tokens lie in public blocks, of which it stores no copy."""
    shared_until: int = 0
    """How many of its tokens lie in blocks that the fleet has."""
    skipped_block: bool = False
    within: "CacheAccess | None" = None
    """That of the larger work which gave it its text."""
    erased: bool = False
    """It was forgotten while it ran, and may leave nothing more behind."""

    @property
    def may_write(self) -> bool:
        return not self.erased and self.captured is None


class Tiers:
    def __init__(self, ram: Cache, disk: Cache | None, shared: "FleetTier | None", *, private: bool) -> None:
        self.ram = ram
        self.disk = disk
        self.shared = shared
        self.disk_barred = False
        """The disk holds text that should have been erased, and so is not read."""
        self.writer = Writer(_QUEUE_BYTES, disk.database.transaction if disk else nullcontext)
        self._private = private
        self._accesses: set[CacheAccess] = set()
        self._lock = threading.Lock()  # No write may slip in while an erasure is under way.

    def enter(self, access: CacheAccess) -> None:
        with self._lock:
            access.erased |= access.within is not None and access.within.erased
            self._accesses.add(access)

    def leave(self, access: CacheAccess) -> None:
        with self._lock:
            self._accesses.discard(access)

    def readable(self) -> list[Cache]:
        """The stores, fastest first."""
        return [self.ram, self.disk] if self.disk and not self.disk_barred else [self.ram]

    def reaches_disk(self, access: CacheAccess) -> bool:
        return self.disk is not None and not self.writer.resting and self._may_outlive_us(access)

    def reaches_fleet(self, access: CacheAccess) -> bool:
        return self.shared is not None and self.shared.takes_writes and self._may_outlive_us(access)

    def set_model_busy(self, busy: bool) -> None:
        self.writer.set_model_busy(busy)
        if self.shared:
            self.shared.writer.set_model_busy(busy)

    def in_ram(self, access: CacheAccess, change: Callable[[Cache], None]) -> None:
        with self._lock:
            if access.may_write:
                change(self.ram)

    def on_disk(
        self, access: CacheAccess, change: Callable[[Cache], None], size: int = 0, key: bytes | None = None
    ) -> bool:
        """Queues a change that writes a file. False when it will not be made."""
        return self._queue(access, change, size, key, joins=False)

    def in_index(self, access: CacheAccess, change: Callable[[Cache], None], size: int = 0) -> None:
        """Queues a change to the disk's index alone, which shares a transaction with its neighbours."""
        self._queue(access, change, size, None, joins=True)

    def in_fleet(
        self,
        access: CacheAccess,
        change: Callable[["FleetTier"], None],
        size: int = 0,
        key: bytes | None = None,
    ) -> None:
        """Queues a change, which may never be made."""
        with self._lock:
            if self.shared and access.may_write and self.reaches_fleet(access):
                self.shared.write(change, access.origin, size, key)

    def remember(self, access: CacheAccess, change: Callable[[Cache], None]) -> None:
        """Makes a change that stores a request's text."""
        self.in_ram(access, change)
        if self.reaches_disk(access):
            self.in_index(access, change)

    def annotate(self, access: CacheAccess, change: Callable[[Cache], None]) -> None:
        """Makes a change that stores no text, and so may reach a private disk."""
        self.in_ram(access, change)
        self.in_index(access, change)

    def erase(self, scope: Scope) -> None:
        """Erases from RAM, and from what is on its way to the other stores."""
        with self._lock:
            for access in self._accesses:
                access.erased |= scope.covers(access.origin)
            self.writer.discard(scope)
            if self.shared:
                self.shared.erase(scope)
            if scope.tag:  # Only the disk's blocks carry the tags of all who have used them.
                self.ram.blocks.erase(Scope(tenant=scope.tenant))
            self.ram.erase(scope)

    def soon(self, change: Callable[[Cache], object]) -> None:
        """Queues a change to the disk that must be neither dropped nor put off."""
        if disk := self.disk:
            self.writer.submit(Operation(lambda: change(disk)), hurry=True)

    def close(self) -> None:
        if self.shared:
            self.shared.close()
        self.writer.close()
        self.ram.close()
        if self.disk:
            self.disk.close()

    def _queue(
        self,
        access: CacheAccess,
        change: Callable[[Cache], None],
        size: int,
        key: bytes | None,
        *,
        joins: bool,
    ) -> bool:
        with self._lock:
            disk = self.disk
            if disk is None or not access.may_write or self.writer.resting:
                return False
            return self.writer.submit(Operation(lambda: change(disk), access.origin, size, key, joins))

    def _may_outlive_us(self, access: CacheAccess) -> bool:
        return not access.ram_only and (access.deliberate or not self._private)
