"""Palimpsest: the log of past generations, from which the drafting tries are built."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reame.memory.index import tokens as packing
from reame.memory.index.table import Table, row_bytes
from reame.memory.ownership import Origin, digest

_PAGE_ROWS = 256


class Passage(NamedTuple):
    """A generated text, and the end of the prompt that it followed."""

    context: Sequence[int]
    text: Sequence[int]

    def key(self, scope: bytes) -> bytes:
        return digest(scope, packing.pack(self.context), packing.pack(self.text))


class ArchiveLog(Table):
    table = "archive"

    def add(self, origin: Origin, passage: Passage) -> None:
        context, tokens = map(packing.pack, passage)
        columns: dict[str, object] = {"scope": origin.archive, "context": context, "tokens": tokens}
        self._add(passage.key(origin.archive), origin, row_bytes(len(context) + len(tokens)), columns)

    def newest(self, scope: bytes, token_budget: int) -> dict[bytes, Passage]:
        """The latest sound passages that fit the budget, by key, oldest first."""
        passages = {}
        for key, passage in self._newest_first(scope):
            token_budget -= 1 + len(passage.context) + len(passage.text)
            if token_budget < 0:
                break
            if passage.key(scope) == key:
                passages[key] = passage
        return dict(reversed(passages.items()))

    def since(self, scope: bytes, after: float) -> tuple[dict[bytes, Passage], float]:
        """A page of the sound passages that were written after a time, and the time to ask from next."""
        sql = """SELECT used_at, key, context, tokens FROM archive WHERE scope = ? AND used_at > ?
            ORDER BY used_at LIMIT ?"""
        rows = self._database.query(sql, [scope, after, _PAGE_ROWS])
        passages = {key: Passage(*map(packing.unpack, packed)) for _, key, *packed in rows}
        sound = {key: passage for key, passage in passages.items() if passage.key(scope) == key}
        return sound, rows[-1][0] if rows else after

    def verify(self) -> tuple[int, int]:
        """Removes the passages that are damaged. Returns how many were read, and removed."""
        rows = self._database.query("SELECT key, scope, context, tokens FROM archive")
        damaged = [
            key
            for key, scope, *packed in rows
            if not isinstance(scope, bytes) or Passage(*map(packing.unpack, packed)).key(scope) != key
        ]
        for key in damaged:
            self.remove(key)
        return len(rows), len(damaged)

    def _newest_first(self, scope: bytes) -> Iterator[tuple[bytes, Passage]]:
        sql = """SELECT used_at, key, context, tokens FROM archive WHERE scope = ? AND used_at < ?
            ORDER BY used_at DESC LIMIT ?"""
        before = float("inf")
        while rows := self._database.query(sql, [scope, before, _PAGE_ROWS]):
            for _, key, *packed in rows:
                yield key, Passage(*map(packing.unpack, packed))
            before = rows[-1][0]
