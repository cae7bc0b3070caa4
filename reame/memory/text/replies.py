"""Whole replies to deterministic requests."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from reame.memory.index.table import Table, row_bytes
from reame.memory.ownership import Origin, digest


@dataclass(frozen=True, kw_only=True)
class StoredReply:
    text: str
    tokens: list[int]
    finish_reason: str
    seconds: float
    """What it took to compute, and so what a replay saves."""
    extras: dict[str, Any] = field(default_factory=dict)
    """What only some replies have, such as log probabilities or a vote."""


class Replies(Table):
    table = "replies"

    def get(self, key: bytes) -> StoredReply | None:
        for body, checksum in self._database.query("SELECT body, checksum FROM replies WHERE key = ?", [key]):
            if _is_sound(key, body, checksum):
                return StoredReply(**json.loads(body))
        return None

    def put(self, key: bytes, reply: StoredReply, origin: Origin) -> None:
        if self.get(key) is None:
            self.remove(key)  # A damaged one would otherwise keep its place.
        body = json.dumps(asdict(reply), ensure_ascii=False, separators=(",", ":")).encode()
        self._add(key, origin, row_bytes(len(body)), {"body": body, "checksum": digest(key, body)})

    def verify(self) -> tuple[int, int]:
        """Removes the replies that are damaged. Returns how many were read, and removed."""
        rows = self._database.query("SELECT key, body, checksum FROM replies")
        damaged = [key for key, body, checksum in rows if not _is_sound(key, body, checksum)]
        for key in damaged:
            self.remove(key)
        return len(rows), len(damaged)


def _is_sound(key: object, body: object, checksum: object) -> bool:
    return isinstance(key, bytes) and isinstance(body, bytes) and checksum == digest(key, body)
