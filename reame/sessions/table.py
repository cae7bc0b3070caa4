"""Which version of each session is current, and who is using it."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from reame.errors import RequestError
from reame.memory.erasure.log import Erasure
from reame.sessions.record import SessionRecord, not_found
from reame.sessions.saved import SavedSessions
from reame.sessions.unsaved import UnsavedSessions, size_of

# Unsaved turns exist nowhere else, so at the limit a new session is refused and no old one is dropped.
_MOST_UNSAVED = 10_000  # Like the others, for each tenant.
_MOST_BYTES = 128 << 20
_MOST_BRANCHES = 1_000


class SessionTable:
    def __init__(self, saved: SavedSessions) -> None:
        self.saved = saved
        self._unsaved = UnsavedSessions()
        self._held: dict[str, SessionRecord | None] = {}
        """The sessions in use. None for one that was deleted or erased meanwhile."""
        self._branches: dict[str, dict[str, None]] = defaultdict(dict)
        """The ids that each tenant keeps, oldest first."""
        self._passing: set[str] = set()
        """The branches that have been neither kept nor dropped yet."""
        self._lock = threading.RLock()

    def add(self, record: SessionRecord) -> None:
        with self._lock:
            if self._unsaved.counts[record.tenant] >= _MOST_UNSAVED:
                message = f"There are {_MOST_UNSAVED} unsaved sessions. Save or delete some first."
                raise RequestError(message, "session", "too_many_sessions")
            self._unsaved.put(record)

    def make_room(self, grown: SessionRecord) -> None:
        """For a held session that is about to become `grown`. Old branches give way, and nothing else."""
        size, tenant = size_of(grown), grown.tenant
        with self._lock:
            room = _MOST_BYTES - size + (size_of(now) if (now := self._unsaved.get(grown.id)) else 0)
            while self._unsaved.sizes[tenant] > room and self._branches[tenant] and size <= _MOST_BYTES:
                self._drop_oldest_branch(tenant)
            if self._unsaved.sizes[tenant] > room:
                message = (
                    f"The unsaved sessions fill their {_MOST_BYTES >> 20} MiB. Save or delete some first."
                )
                raise RequestError(message, "session", "quota_exceeded")

    def branch(self, source: str | None, new: SessionRecord) -> str:
        with self._lock:
            if source is not None:
                new = replace(self.current(source)[0], id=new.id, created_at=new.created_at, saved_at=None)
            self.add(new)
            self._passing.add(new.id)
        return new.id

    def is_passing(self, session_id: str) -> bool:
        return session_id in self._passing

    def keep_branch(self, session_id: str, tenant: str) -> None:
        with self._lock:
            self._passing.discard(session_id)
            self._branches[tenant][session_id] = None
            if len(self._branches[tenant]) > _MOST_BRANCHES:
                self._drop_oldest_branch(tenant)

    def current(self, session_id: str) -> tuple[SessionRecord, bool]:
        """The session, and whether it has unsaved changes."""
        with self._lock:
            if record := self._unsaved.get(session_id):
                if record.saved_at is None or self.saved.has(session_id):
                    return record, True
                self._unsaved.remove(session_id)  # Another process has deleted it.
        if record := self.saved.read(session_id):
            later = self.saved.read_later(record)
            return later or record, later is not None
        raise not_found(session_id)

    def changed_since_saving(self) -> list[SessionRecord]:
        with self._lock:
            return [each.record for each in self._unsaved.versions() if each.record.saved_at is not None]

    def hold(self, session_id: str) -> SessionRecord:
        with self._lock:
            record, _ = self.current(session_id)
            if session_id in self._held:
                raise RequestError("The session is in use by another request.", "session", "session_busy")
            self._held[session_id] = record
            return record

    def announce(self, record: SessionRecord) -> None:
        """Shows an erasure the tags that a held session is about to get."""
        with self._lock:
            if self._held[record.id]:
                self._held[record.id] = record

    def release(self, session_id: str, changed: SessionRecord | None = None) -> None:
        with self._lock:
            if self._held.pop(session_id, None) and changed:
                self._unsaved.put(changed)

    @contextmanager
    def holding(self, session_id: str) -> Iterator[SessionRecord]:
        record = self.hold(session_id)
        try:
            yield record
        finally:
            self.release(session_id)

    def settle(self, session_id: str) -> bool:
        """Makes the saved version of a held session current. False when it was dropped meanwhile."""
        with self._lock:
            self._unsaved.remove(session_id)
            return self._held[session_id] is not None

    def delete(self, session_id: str) -> None:
        with self._lock:
            was_unsaved = self._unsaved.remove(session_id)
            self._passing.discard(session_id)
            if session_id in self._held:
                self._held[session_id] = None
            for branches in self._branches.values():
                branches.pop(session_id, None)
        if not self.saved.delete(session_id) and not was_unsaved:
            raise not_found(session_id)

    def erase(self, erasure: Erasure) -> None:
        expired_before = erasure.scope.unused_since or 0
        with self._lock:
            for record, changed_at, _ in self._unsaved.versions():
                expired = changed_at < expired_before and record.saved_at is None
                if record.is_erased_by(erasure) or (expired and record.id not in self._held):
                    self._unsaved.remove(record.id)
            for session_id, held in self._held.items():
                if held and held.is_erased_by(erasure):
                    self._held[session_id] = None

    def _drop_oldest_branch(self, tenant: str) -> None:
        branches = self._branches[tenant]
        del branches[oldest := next(iter(branches))]
        if (record := self._unsaved.get(oldest)) and record.saved_at is None and oldest not in self._held:
            self._unsaved.remove(oldest)
