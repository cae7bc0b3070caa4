"""Palimpsest: the log of past generations, from which the drafting tries are built."""

from collections.abc import Iterator, Sequence

from reame.memory import tokens as packing
from reame.memory.entries import Entries
from reame.memory.origin import Origin, digest

_PAGE_ROWS = 256


def entry_key(origin: Origin, context: Sequence[int], text: Sequence[int]) -> bytes:
    return digest(origin.archive, packing.pack(context), packing.pack(text))


class ArchiveLog(Entries):
    table = "archive"

    def add(self, origin: Origin, context: Sequence[int], text: Sequence[int]) -> None:
        before, tokens = packing.pack(context), packing.pack(text)
        key = entry_key(origin, context, text)
        self._add(key, origin, len(before) + len(tokens), scope=origin.archive, context=before, tokens=tokens)

    def newest(self, scope: bytes, token_budget: int) -> list[tuple[list[int], list[int]]]:
        """The latest (context, text) pairs that fit the budget, oldest first."""
        entries = []
        for context, text in self._newest_first(scope):
            token_budget -= len(context) + len(text)
            if token_budget < 0:
                break
            if min(context + text, default=-1) >= 0:  # A wrong token only drafts badly; these are no tokens.
                entries.append((context, text))
        return entries[::-1]

    def _newest_first(self, scope: bytes) -> Iterator[tuple[list[int], list[int]]]:
        sql = """SELECT used_at, context, tokens FROM archive WHERE scope = ? AND used_at < ?
            ORDER BY used_at DESC LIMIT ?"""
        before = float("inf")
        while rows := self._database.query(sql, [scope, before, _PAGE_ROWS]):
            for before, context, text in rows:  # noqa: B007 (the next page starts from the last one)
                yield packing.unpack(context), packing.unpack(text)
