"""The stores in RAM, on disk and of the fleet as one, written to on behalf of requests."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reame._native import Blob
from reame.memory.blocks import Block
from reame.memory.origin import Origin, Scope
from reame.memory.saved_sessions import SessionBlocks
from reame.memory.store import Store
from reame.memory.writer import Task, Writer

if TYPE_CHECKING:
    from reame.memory.shared.tier import Shared

# Enough to ride out a prompt's worth of blocks. Past it, writes are dropped and requests go on.
_QUEUE_BYTES = 256 << 20


@dataclass(eq=False)
class Visit:
    """One request's dealings with the cache."""

    origin: Origin
    deliberate: bool = False
    """It was made in order to be remembered."""
    session: SessionBlocks | None = None
    captured: list[tuple[Block, Blob]] | None = None
    """When a list, collects every block that the session lacks, in place of the cache."""
    seen_until: int = 0
    """How many of its tokens an earlier request had too."""
    public_until: int = 0
    """How many of its tokens lie in public blocks, of which it stores no copy."""
    shared_until: int = 0
    """How many of its tokens lie in blocks that the fleet has."""
    skipped_block: bool = False
    erased: bool = False
    """It was forgotten while it ran, and may leave nothing more behind."""

    @property
    def may_write(self) -> bool:
        return not self.erased and self.captured is None


class Tiers:
    def __init__(self, ram: Store, disk: Store | None, shared: "Shared | None", *, private: bool) -> None:
        self.ram = ram
        self.disk = disk
        self.shared = shared
        self.disk_barred = False
        """The disk holds text that should have been erased, and so is not read."""
        self.writer = Writer(_QUEUE_BYTES)
        self._private = private
        self._visits: set[Visit] = set()
        self._lock = threading.Lock()  # No write may slip in while an erasure is under way.

    def enter(self, visit: Visit) -> None:
        with self._lock:
            self._visits.add(visit)

    def leave(self, visit: Visit) -> None:
        with self._lock:
            self._visits.discard(visit)

    def readable(self) -> list[Store]:
        """The stores, fastest first."""
        return [self.ram, self.disk] if self.disk and not self.disk_barred else [self.ram]

    def reaches_disk(self, visit: Visit) -> bool:
        return self.disk is not None and not self.writer.resting and (visit.deliberate or not self._private)

    def reaches_fleet(self, visit: Visit) -> bool:
        return (
            self.shared is not None and self.shared.takes_writes and (visit.deliberate or not self._private)
        )

    def set_model_busy(self, busy: bool) -> None:
        self.writer.set_model_busy(busy)
        if self.shared:
            self.shared.writer.set_model_busy(busy)

    def in_ram(self, visit: Visit, change: Callable[[Store], None]) -> None:
        with self._lock:
            if visit.may_write:
                change(self.ram)

    def on_disk(
        self, visit: Visit, change: Callable[[Store], None], size: int = 0, key: bytes | None = None
    ) -> bool:
        """Queues a change. False when it will not be made."""
        with self._lock:
            disk = self.disk
            if disk is None or not visit.may_write or self.writer.resting:
                return False
            return self.writer.submit(Task(lambda: change(disk), visit.origin, size, key))

    def in_fleet(
        self, visit: Visit, change: Callable[["Shared"], None], size: int = 0, key: bytes | None = None
    ) -> None:
        """Queues a change, which may never be made."""
        with self._lock:
            if self.shared and visit.may_write and self.reaches_fleet(visit):
                self.shared.write(change, visit.origin, size, key)

    def remember(self, visit: Visit, change: Callable[[Store], None]) -> None:
        """Makes a change that stores a request's text."""
        self.in_ram(visit, change)
        if self.reaches_disk(visit):
            self.on_disk(visit, change)

    def annotate(self, visit: Visit, change: Callable[[Store], None]) -> None:
        """Makes a change that stores no text, and so may reach a private disk."""
        self.in_ram(visit, change)
        self.on_disk(visit, change)

    def erase(self, scope: Scope) -> None:
        """Erases from RAM, and from what is on its way to the other stores."""
        with self._lock:
            for visit in self._visits:
                visit.erased |= scope.covers(visit.origin)
            self.writer.discard(scope)
            if self.shared:
                self.shared.erase(scope)
            if scope.tag:  # Only the disk's blocks carry the tags of all who have used them.
                self.ram.blocks.erase(Scope(tenant=scope.tenant))
            self.ram.erase(scope)

    def soon(self, change: Callable[[Store], object]) -> None:
        """Queues a change to the disk that must be neither dropped nor put off."""
        if disk := self.disk:
            self.writer.submit(Task(lambda: change(disk)), hurry=True)

    def close(self) -> None:
        if self.shared:
            self.shared.close()
        self.writer.close()
        self.ram.close()
        if self.disk:
            self.disk.close()
