"""The versions of sessions that are only in RAM, and how much RAM they take for each tenant."""

import sys
import time
from collections import Counter
from typing import NamedTuple

from reame.sessions.record import SessionRecord

_TOKEN_BYTES = 40  # In a Python list.


class Version(NamedTuple):
    record: SessionRecord
    changed_at: float
    size: int


def size_of(record: SessionRecord) -> int:
    """In bytes. What a branch shares with the session that it came from counts for both."""
    items = [item for message in record.messages for item in (message, *message.tool_calls)]
    texts = sum(sys.getsizeof(part) for item in items for part in item if part)
    return sum(map(sys.getsizeof, items)) + texts + _TOKEN_BYTES * len(record.tokens)


class UnsavedSessions:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.sizes = Counter[str]()
        """Both are by tenant."""
        self._versions: dict[str, Version] = {}

    def get(self, session_id: str) -> SessionRecord | None:
        return version.record if (version := self._versions.get(session_id)) else None

    def versions(self) -> list[Version]:
        return list(self._versions.values())

    def put(self, record: SessionRecord) -> None:
        self.remove(record.id)
        self._versions[record.id] = version = Version(record, time.time(), size_of(record))
        self.counts[record.tenant] += 1
        self.sizes[record.tenant] += version.size

    def remove(self, session_id: str) -> bool:
        if version := self._versions.pop(session_id, None):
            self.counts[version.record.tenant] -= 1
            self.sizes[version.record.tenant] -= version.size
        return version is not None
