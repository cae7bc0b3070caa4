"""Counts a task's answers and the sure ones. A write is synced, so they reach its file only now and then."""

import threading
import time
from contextlib import suppress
from dataclasses import replace

from reame.errors import RequestError, StorageError
from reame.tasks.report import Period
from reame.tasks.stored import Snapshot, StoredTask

_FLUSH_SECONDS = 5
_HOUR = 3600


class History:
    def __init__(self, stored: StoredTask) -> None:
        self._stored = stored
        self._lock = threading.Lock()
        self._unwritten: dict[tuple[int, str], Period] = {}
        self._flushed_at = time.monotonic()

    def count(self, snapshot: Snapshot, sure: bool) -> None:
        key = (int((now := time.time()) // _HOUR), snapshot.version)
        with self._lock:
            known = self._unwritten.get(key) or Period(
                started_at=now, examples=len(snapshot.examples), answers=0, sure=0
            )
            self._unwritten[key] = replace(known, answers=known.answers + 1, sure=known.sure + sure)
        if time.monotonic() - self._flushed_at >= _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """What a busy or full disk does not take waits for the next time."""
        with self._lock, suppress(StorageError):
            self._flushed_at = time.monotonic()
            with suppress(RequestError):  # The task was deleted.
                if self._unwritten:
                    self._stored.count_answers(self._unwritten)
            self._unwritten.clear()

    def discard(self) -> None:
        with self._lock:
            self._unwritten.clear()
