"""One tier of KV blocks: an index over a shelf."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

from reame._native import Blob, chain_hash
from reame.memory import tokens as packing
from reame.memory.database import Database
from reame.memory.entries import Entries, Totals
from reame.memory.origin import Origin, digest
from reame.memory.shelves import Shelf

# Reused blocks are evicted last, up to this share of the budget. Beyond it, yesterday's prefixes would
# leave today's no room to be seen twice.
_REUSED_SHARE = 0.75
_MOST_PARAMETERS = 500
_KEY_BYTES = 32


@dataclass(frozen=True)
class Block:
    """Names the KV of `tokens` after the prefix `parent`, or a recurrent model's state at their end.

    The key is always derived and never read, so a damaged index cannot pair tokens with the wrong KV.
    """

    parent: bytes
    position: int
    tokens: Sequence[int]
    is_state: bool = False

    @cached_property
    def key(self) -> bytes:
        key = chain_hash(self.parent, self.tokens)
        return digest("state", key) if self.is_state else key

    @property
    def end(self) -> int:
        return self.position + len(self.tokens)

    def is_named(self, key: object) -> bool:
        """Whether a row of the index, which this block was made from, is sound."""
        return isinstance(self.parent, bytes) and len(self.parent) == _KEY_BYTES and self.key == key


class HotBlock(NamedTuple):
    block: Block
    root: bytes
    tenant: str
    space: bytes
    tags: frozenset[str]


class Blocks(Entries):
    table = "blocks"

    def __init__(self, database: Database, shelf: Shelf, budget: int) -> None:
        super().__init__(database, budget)
        self._shelf = shelf

    def holds(self, keys: Sequence[bytes]) -> set[bytes]:
        held: set[bytes] = set()
        for start in range(0, len(keys), _MOST_PARAMETERS):
            some = keys[start : start + _MOST_PARAMETERS]
            sql = f"SELECT key FROM blocks WHERE ready AND key IN ({', '.join('?' * len(some))})"
            held.update(key for (key,) in self._database.query(sql, some))
        return held

    def neighbours(self, wanted: Block) -> list[Block]:
        """The siblings that sort just before and just after `wanted`. None shares more tokens with it."""
        siblings = "SELECT tokens FROM blocks WHERE parent = ? AND is_state = 0 AND ready AND tokens"
        rows = [
            row
            for side in ("< ? ORDER BY tokens DESC", ">= ? ORDER BY tokens")
            for row in self._database.query(
                f"{siblings} {side} LIMIT 1", [wanted.parent, packing.pack(wanted.tokens)]
            )
        ]
        return [Block(wanted.parent, wanted.position, packing.unpack(tokens)) for (tokens,) in rows]

    def states(self, wanted: Block) -> list[Block]:
        """The recurrent states that lie within `wanted`, or at its end."""
        sql = """SELECT tokens FROM blocks WHERE parent = ? AND is_state = 1 AND ready
            AND tokens = substr(?, 1, length(tokens))"""
        rows = self._database.query(sql, [wanted.parent, packing.pack(wanted.tokens)])
        return [Block(wanted.parent, wanted.position, packing.unpack(tokens), True) for (tokens,) in rows]

    def hottest(self, weights: bytes, limit: int) -> list[HotBlock]:
        """The most reused blocks of a model, parents before their children."""
        sql = """SELECT key, parent, position, tokens, is_state, root, tenant, space FROM blocks
            WHERE (hits > 0) = 1 AND ready AND weights = ? ORDER BY hits DESC, position LIMIT ?"""
        rows = self._database.query(sql, [weights, limit])
        hot = []
        for key, parent, position, tokens, is_state, root, tenant, space in rows:
            block = Block(parent, position, packing.unpack(tokens), bool(is_state))
            if block.is_named(key):
                tags = self._database.query("SELECT tag FROM tags WHERE key = ?", [key])
                hot.append(HotBlock(block, root, tenant, space, frozenset(tag for (tag,) in tags)))
        return hot

    def verify(self) -> tuple[int, int]:
        """Reads every block and removes those that are damaged. Returns how many were read, and removed."""
        rows = self._database.query("SELECT key, parent, tokens, is_state FROM blocks WHERE ready")
        damaged = [
            key
            for key, parent, tokens, is_state in rows
            if not Block(parent, 0, packing.unpack(tokens), bool(is_state)).is_named(key)
            or self.load(key) is None
        ]
        for key in damaged:
            self.remove(key)
        return len(rows), len(damaged)

    def load(self, key: bytes) -> Blob | None:
        return self._shelf.read(key)

    def put(self, block: Block, data: Blob, origin: Origin, *, hit: bool) -> None:
        """Stores a block, unless it or a longer one with the same start is here already."""
        if covering := self._covering(block):
            self.touch(covering, origin, hit=hit)
            return
        # The row comes first, so that the budget counts a file from its first byte and a crash leaves
        # none that is unaccounted for. Look-ups pass the row over until it is ready.
        parcel = self._shelf.wrap(block.key, data)
        fits = self._add(
            block.key,
            origin,
            parcel.size + 8 * len(block.tokens),
            hit=hit,
            parent=block.parent,
            is_state=block.is_state,
            tokens=packing.pack(block.tokens),
            position=block.position,
            root=origin.root,
            space=origin.space,
            weights=origin.weights,
        )
        if not fits:
            return
        kept = False
        try:
            parcel.shelve()
            with self._database.transaction() as connection:
                marked = connection.execute("UPDATE blocks SET ready = 1 WHERE key = ?", [block.key]).rowcount
            kept = marked > 0  # Another process may have evicted or erased it meanwhile.
        finally:
            if not kept:
                self._shelf.remove(block.key)

    def _covering(self, block: Block) -> list[bytes]:
        if block.is_state:
            return list(self.holds([block.key]))
        count = len(block.tokens)
        return [other.key for other in self.neighbours(block) if other.tokens[:count] == list(block.tokens)]

    def _victim(self, connection: sqlite3.Connection, totals: Totals) -> bytes | None:
        """The least recently used leaf, seen once or else reused. A block is useless without its parent."""
        sql = """SELECT key FROM blocks AS block WHERE (hits > 0) = ?
            AND NOT EXISTS (SELECT 1 FROM blocks WHERE parent = block.key)
            ORDER BY used_at, position DESC, is_state DESC LIMIT 1"""
        reused_first = totals.reused_bytes > _REUSED_SHARE * self.budget
        for reused in (reused_first, not reused_first):
            for (key,) in connection.execute(sql, [reused]).fetchall():
                return cast(bytes, key)
        return None

    def _delete(self, connection: sqlite3.Connection, key: bytes) -> bool:
        if isinstance(key, bytes):
            self._shelf.remove(key)
        return super()._delete(connection, key)
