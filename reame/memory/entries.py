"""What the tables of blocks, replies and archived text have in common."""

import sqlite3
import time
from collections.abc import Iterable
from typing import NamedTuple

from reame.memory.database import Database
from reame.memory.origin import Origin, Scope

ROW_BYTES = 512
"""What an entry costs in the index, beside its content."""


class Totals(NamedTuple):
    entries: int
    bytes: int
    reused_bytes: int


class Entries:
    """A table of keyed entries that stays within `budget` bytes by dropping the least recently used."""

    table: str

    def __init__(self, database: Database, budget: int) -> None:
        self._database = database
        self.budget = budget

    def totals(self) -> Totals:
        return _totals(self._database.query(_TOTALS, [self.table]))

    def touch(self, keys: Iterable[bytes], origin: Origin, *, hit: bool) -> None:
        """Records that a request used these entries, which now hold its text as much as anyone's."""
        with self._database.transaction() as connection:
            for key in keys:
                self._touch(connection, key, origin, hit=hit)

    def erase(self, scope: Scope) -> int:
        conditions = {
            "model = ?": scope.model,
            "tenant = ?": scope.tenant,
            "used_at < ?": scope.unused_since,
            "key IN (SELECT key FROM tags WHERE tag = ?)": scope.tag,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        with self._database.transaction() as connection:
            where = " AND ".join(["1", *given])
            rows = connection.execute(f"SELECT key FROM {self.table} WHERE {where}", [*given.values()])
            keys = [key for (key,) in rows]
            for key in keys:
                self._delete(connection, key)
        return len(keys)

    def remove(self, key: bytes) -> None:
        with self._database.transaction() as connection:
            self._delete(connection, key)

    def trim(self) -> None:
        """Applies the budget, which may be smaller than the one that the entries were stored under."""
        with self._database.transaction() as connection:
            self._make_room(connection, 0)

    def _add(self, key: bytes, origin: Origin, size: int, *, hit: bool = False, **columns: object) -> bool:
        """Adds an entry, or touches the one that has its key. False when it is larger than the budget."""
        size += ROW_BYTES
        with self._database.transaction() as connection:
            if self._touch(connection, key, origin, hit=hit):
                return True
            if size > self.budget:
                return False
            self._make_room(connection, size)
            row = {"key": key, "model": origin.model, "tenant": origin.tenant, "bytes": size, "used_at": 0}
            row |= columns
            places = ", ".join("?" * len(row))
            connection.execute(
                f"INSERT INTO {self.table} ({', '.join(row)}) VALUES ({places})", [*row.values()]
            )
            return self._touch(connection, key, origin, hit=hit)

    def _touch(self, connection: sqlite3.Connection, key: bytes, origin: Origin, *, hit: bool) -> bool:
        update = f"UPDATE {self.table} SET used_at = ?, hits = hits + ? WHERE key = ?"
        if not connection.execute(update, [time.time(), hit, key]).rowcount:
            return False
        connection.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", [(key, t) for t in origin.tags])
        return True

    def _make_room(self, connection: sqlite3.Connection, size: int) -> None:
        while (totals := _totals(connection.execute(_TOTALS, [self.table]))).bytes + size > self.budget:
            victim = self._victim(connection, totals)
            if victim is None or not self._delete(connection, victim):
                raise sqlite3.DatabaseError("the totals disagree with the entries")

    def _victim(self, connection: sqlite3.Connection, totals: Totals) -> bytes | None:
        oldest = connection.execute(f"SELECT key FROM {self.table} ORDER BY used_at LIMIT 1")
        return next((key for (key,) in oldest), None)

    def _delete(self, connection: sqlite3.Connection, key: bytes) -> bool:
        return connection.execute(f"DELETE FROM {self.table} WHERE key = ?", [key]).rowcount > 0


_TOTALS = "SELECT entries, bytes, reused_bytes FROM totals WHERE name = ?"


def _totals(rows: Iterable[tuple[int, int, int]]) -> Totals:
    return next((Totals(*row) for row in rows), Totals(0, 0, 0))
