"""Which version of each session is current, and who is using it."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from reame.errors import RequestError
from reame.memory.erasure.log import Erasure
from reame.sessions.saved import SavedSessions, SessionRecord, not_found

# Unsaved turns exist nowhere else, so at the limit a new session is refused and no old one is dropped.
_MOST_UNSAVED = 10_000  # For each tenant.
_MOST_BRANCHES = 1_000


class SessionTable:
    def __init__(self, saved: SavedSessions) -> None:
        self.saved = saved
        self._unsaved: dict[str, tuple[SessionRecord, float]] = {}
        """Each with the time of its last change."""
        self._held: dict[str, SessionRecord | None] = {}
        """The sessions in use. None for one that was deleted or erased meanwhile."""
        self._branches: dict[str, dict[str, None]] = defaultdict(dict)
        """The ids that each tenant keeps, oldest first."""
        self._lock = threading.RLock()

    def add(self, record: SessionRecord) -> None:
        with self._lock:
            if len(self._unsaved) >= _MOST_UNSAVED and self._unsaved_of(record.tenant) >= _MOST_UNSAVED:
                message = f"There are {_MOST_UNSAVED} unsaved sessions. Save or delete some first."
                raise RequestError(message, "session", "too_many_sessions")
            self._unsaved[record.id] = record, time.time()

    def branch(self, source: str | None, new: SessionRecord) -> str:
        with self._lock:
            if source is not None:
                new = replace(self.current(source)[0], id=new.id, created_at=new.created_at, saved_at=None)
            self.add(new)
        return new.id

    def keep_branch(self, session_id: str, tenant: str) -> None:
        with self._lock:
            branches = self._branches[tenant]
            branches[session_id] = None
            if len(branches) > _MOST_BRANCHES:
                del branches[oldest := next(iter(branches))]
                if self._was_never_saved(oldest) and oldest not in self._held:
                    del self._unsaved[oldest]

    def current(self, session_id: str) -> tuple[SessionRecord, bool]:
        """The session, and whether it has unsaved changes."""
        with self._lock:
            if session_id in self._unsaved:
                if self._was_never_saved(session_id) or self.saved.has(session_id):
                    return self._unsaved[session_id][0], True
                del self._unsaved[session_id]  # Another process has deleted it.
        if record := self.saved.read(session_id):
            return record, False
        raise not_found(session_id)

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
                self._unsaved[session_id] = changed, time.time()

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
            self._unsaved.pop(session_id, None)
            return self._held[session_id] is not None

    def delete(self, session_id: str) -> None:
        with self._lock:
            was_unsaved = self._unsaved.pop(session_id, None)
            if session_id in self._held:
                self._held[session_id] = None
            for branches in self._branches.values():
                branches.pop(session_id, None)
        if not self.saved.delete(session_id) and not was_unsaved:
            raise not_found(session_id)

    def erase(self, erasure: Erasure) -> None:
        expired_before = erasure.scope.unused_since or 0
        with self._lock:
            for session_id, (record, changed_at) in list(self._unsaved.items()):
                expired = changed_at < expired_before and record.saved_at is None
                if record.is_erased_by(erasure) or (expired and session_id not in self._held):
                    del self._unsaved[session_id]
            for session_id, held in self._held.items():
                if held and held.is_erased_by(erasure):
                    self._held[session_id] = None

    def _was_never_saved(self, session_id: str) -> bool:
        return session_id in self._unsaved and self._unsaved[session_id][0].saved_at is None

    def _unsaved_of(self, tenant: str) -> int:
        return sum(record.tenant == tenant for record, _ in self._unsaved.values())
