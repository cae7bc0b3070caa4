"""One tier of KV blocks: an index over their storage."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, cast

from reame._native import Blob, chain_hash
from reame.memory.index import tokens as packing
from reame.memory.index.database import Database
from reame.memory.index.table import Table, Totals, row_bytes
from reame.memory.kv.storage import BlockStorage
from reame.memory.ownership import Identity, Origin, digest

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
    tenant: str
    space: bytes
    tags: frozenset[str]


class Blocks(Table):
    table = "blocks"
    lends_to = "states"

    def __init__(self, database: Database, storage: BlockStorage, budget: int) -> None:
        super().__init__(database, budget)
        self._storage = storage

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
        return self._beginnings(wanted, is_state=True)

    def claim(self, line: Sequence[Block], origin: Origin) -> None:
        """Tags every entry that holds a part of `line` and nothing else, and the one that holds its end."""
        blocks = [b for part in line for kind in (False, True) for b in self._beginnings(part, is_state=kind)]
        last = self._covering(line[-1]) if line else []
        self.touch([*(block.key for block in blocks), *last], origin, hit=False)

    def hottest(self, identity: Identity, limit: int, *, outdated: bool) -> list[HotBlock]:
        """A model's most reused blocks, of this build or else of others. Parents come before children."""
        sql = """SELECT key, parent, position, tokens, is_state, tenant, space, tags FROM blocks
            WHERE (hits > 0) = 1 AND ready AND weights = ? AND (build != ?) = ?
            ORDER BY hits DESC, position LIMIT ?"""
        rows = self._database.query(sql, [identity.weights, identity.build, outdated, limit])
        hot = []
        for key, parent, position, tokens, is_state, tenant, space, tags in rows:
            block = Block(parent, position, packing.unpack(tokens), bool(is_state))
            if block.is_named(key) and [*map(type, (position, tenant, space, tags))] == [
                int,
                str,
                bytes,
                str,
            ]:
                hot.append(HotBlock(block, tenant, space, frozenset(tags.split())))
        return hot

    def remove_strays(self) -> None:
        """Removes the files whose rows a crash took. Nothing else would ever evict or erase them."""
        stored = set(self._storage.stored_keys())  # Listed first, since a row is written before its file.
        for key in stored.difference(key for (key,) in self._database.query("SELECT key FROM blocks")):
            self._storage.remove(key)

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
        return self._storage.read(key)

    def put(
        self,
        block: Block,
        data: Blob,
        origin: Origin,
        *,
        hit: bool,
        grafted: bool = False,
        compress: bool = True,
    ) -> None:
        """Stores a block under its parent, unless it or a longer one with the same start is here already.

        One that is `grafted` needs no parent: the public chain holds all that comes before it.
        """
        for key in self._covering(block):
            if self.load(key) is not None:
                self.touch([key], origin, hit=hit)
                return
            self.remove(key)
        if block.position > 0 and not grafted and not self.holds([block.parent]):
            return
        # The row comes first, so that the budget counts a file from its first byte. Look-ups pass the row
        # over until it is ready.
        pending, tokens = (
            self._storage.prepare(block.key, data, compress=compress),
            packing.pack(block.tokens),
        )
        columns = {
            "parent": block.parent,
            "is_state": block.is_state,
            "tokens": tokens,
            "position": block.position,
            "space": origin.space,
            "weights": origin.weights,
            "build": origin.build,
        }
        size = pending.size + row_bytes(2 * len(tokens))  # They are in the table, and in an index of it.
        victim = partial(self._victim, spared=block.parent, for_reused=hit)
        if not self._add(block.key, origin, size, columns, hit=hit, victim=victim):
            return
        kept = False
        try:
            pending.write()
            with self._database.transaction() as connection:
                marked = connection.execute("UPDATE blocks SET ready = 1 WHERE key = ?", [block.key]).rowcount
            kept = marked > 0  # Another process may have evicted or erased it meanwhile.
        finally:
            if not kept:
                self._storage.remove(block.key)

    def _covering(self, block: Block) -> list[bytes]:
        if block.is_state:
            return list(self.holds([block.key]))
        count = len(block.tokens)
        return [other.key for other in self.neighbours(block) if other.tokens[:count] == list(block.tokens)]

    def _beginnings(self, wanted: Block, *, is_state: bool) -> list[Block]:
        # Each is asked for by name: a system prompt may have more children than could be scanned.
        packed = packing.pack(wanted.tokens)
        starts = [packed[:end] for end in range(packing.SIZE, len(packed) + 1, packing.SIZE)]
        sql = f"""SELECT tokens FROM blocks WHERE parent = ? AND is_state = ? AND ready
            AND tokens IN ({", ".join("?" * len(starts))})"""
        rows = self._database.query(sql, [wanted.parent, is_state, *starts])
        return [Block(wanted.parent, wanted.position, packing.unpack(row[0]), is_state) for row in rows]

    def _victim(
        self, connection: sqlite3.Connection, totals: Totals, spared: bytes = b"", for_reused: bool = True
    ) -> bytes | None:
        """The least recently used leaf, seen once or else reused. A block is useless without its parent."""
        sql = """SELECT key FROM blocks AS block WHERE (hits > 0) = ? AND key != ?
            AND NOT EXISTS (SELECT 1 FROM blocks WHERE parent = block.key)
            ORDER BY used_at, position DESC, is_state DESC LIMIT 1"""
        if totals.reused_bytes > _REUSED_SHARE * self.budget:
            kinds = [True, False]
        else:
            kinds = [False, True] if for_reused else [False]
        for reused in kinds:
            for (key,) in connection.execute(sql, [reused, spared]).fetchall():
                return cast(bytes, key)
        return None

    def _delete(self, connection: sqlite3.Connection, key: bytes) -> bool:
        if isinstance(key, bytes):
            self._storage.remove(key)
        return super()._delete(connection, key)
