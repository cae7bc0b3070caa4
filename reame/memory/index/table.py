"""What the tables of blocks, replies and archived text have in common."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from reame.memory.index.database import Database
from reame.memory.ownership import ANYONE, Origin, Scope

# What an entry costs in the index beside its content, with all the tags that it can have.
_ROW_BYTES = 1024
_MOST_TAGS = 8
_TAG_LENGTH = 33  # With the space after it.


def row_bytes(content: int) -> int:
    """What a row is charged. SQLite's pages may be only half full."""
    return _ROW_BYTES + 2 * content


class Totals(NamedTuple):
    entries: int
    bytes: int
    reused_bytes: int


Victim = Callable[[sqlite3.Connection, Totals], bytes | None]
"""Names the entry to evict next, or None when all that are left must stay."""


class Table:
    """A table of keyed entries that stays within `budget` bytes by dropping the least recently used."""

    table: str
    lends_to: str | None = None
    """A table whose entries count against this one's budget."""

    def __init__(self, database: Database, budget: int) -> None:
        self._database = database
        self.budget = budget

    def totals(self) -> Totals:
        return _totals(self._database.query(_TOTALS, [self.table]))

    def models(self) -> list[str]:
        return [str(name) for (name,) in self._database.query(f"SELECT DISTINCT model FROM {self.table}")]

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
            f"(instr(tags, ?) OR instr(tags, '{ANYONE}'))": scope.tag,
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
            self._make_room(connection, 0, self._victim)

    def _add(
        self,
        key: bytes,
        origin: Origin,
        size: int,
        columns: dict[str, object],
        *,
        hit: bool = False,
        victim: Victim | None = None,
    ) -> bool:
        """Adds an entry, or touches the one that has its key. False when no room can be made for it."""
        with self._database.transaction() as connection:
            if self._touch(connection, key, origin, hit=hit):
                return True
            if not self._make_room(connection, size, victim or self._victim):
                return False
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
        add_tag = f"""UPDATE {self.table}
            SET tags = CASE WHEN length(tags) < {_MOST_TAGS * _TAG_LENGTH} THEN tags || :tag || ' '
                ELSE '{ANYONE}' END
            WHERE key = :key AND NOT instr(tags, :tag) AND NOT instr(tags, '{ANYONE}')"""
        connection.executemany(add_tag, [{"key": key, "tag": tag} for tag in origin.tags])
        return True

    def _make_room(self, connection: sqlite3.Connection, size: int, victim: Victim) -> bool:
        lent = _totals(connection.execute(_TOTALS, [self.lends_to])).bytes if self.lends_to else 0
        if size > (room := max(0, self.budget - lent)):
            return False
        while (totals := _totals(connection.execute(_TOTALS, [self.table]))).bytes + size > room:
            key = victim(connection, totals)
            if key is None and connection.execute(f"SELECT 1 FROM {self.table} LIMIT 1").fetchall():
                return False
            if key is None or not self._delete(connection, key):
                raise sqlite3.DatabaseError("the totals disagree with the entries")
        return True

    def _victim(self, connection: sqlite3.Connection, totals: Totals) -> bytes | None:
        oldest = connection.execute(f"SELECT key FROM {self.table} ORDER BY used_at LIMIT 1").fetchall()
        return next((key for (key,) in oldest), None)

    def _delete(self, connection: sqlite3.Connection, key: bytes) -> bool:
        return connection.execute(f"DELETE FROM {self.table} WHERE key = ?", [key]).rowcount > 0


# The `| 0` makes a number of a damaged value.
_TOTALS = "SELECT entries | 0, bytes | 0, reused_bytes | 0 FROM totals WHERE name = ?"


def _totals(rows: Iterable[tuple[int | None, ...]]) -> Totals:
    return next((Totals(*(count or 0 for count in row)) for row in list(rows)), Totals(0, 0, 0))
