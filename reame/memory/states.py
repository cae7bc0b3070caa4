"""Hidden states of tasks' examples, and what was fitted from them: named bytes, each in a file of its own."""

import sqlite3

from reame._native import Blob
from reame.memory.index.database import Database
from reame.memory.index.table import Table, row_bytes
from reame.memory.kv.blocks import Blocks
from reame.memory.kv.storage import BlockStorage
from reame.memory.ownership import Origin


class States(Table):
    """They take up to half of the blocks' budget, and blocks have it for as long as they do not."""

    table = "states"

    def __init__(self, database: Database, storage: BlockStorage, blocks: Blocks) -> None:
        super().__init__(database, blocks.budget // 2)
        self._storage = storage
        self._blocks = blocks

    def get(self, key: bytes) -> bytes | None:
        if not self._database.query("SELECT 1 FROM states WHERE key = ?", [key]):
            return None
        return None if (blob := self._storage.read(key)) is None else blob.to_planes()

    def put(self, key: bytes, content: bytes, origin: Origin) -> None:
        """Takes the place of what the key named before."""
        pending = self._storage.prepare(key, Blob.from_planes(content))
        self.remove(key)
        # The row comes first, so that no file is ever out of an erasure's reach.
        if not self._add(key, origin, pending.size + row_bytes(0), {}):
            return
        self._blocks.trim()
        try:
            pending.write()
        finally:
            if not self._database.query("SELECT 1 FROM states WHERE key = ?", [key]):
                self._storage.remove(key)  # Another process has evicted or erased it meanwhile.

    def remove_strays(self) -> None:
        stored = set(self._storage.stored_keys())
        for key in stored.difference(self._keys()):
            self._storage.remove(key)

    def verify(self) -> tuple[int, int]:
        """Removes the entries that are damaged. Returns how many were read, and removed."""
        keys = self._keys()
        damaged = [key for key in keys if not isinstance(key, bytes) or self._storage.read(key) is None]
        for key in damaged:
            self.remove(key)
        return len(keys), len(damaged)

    def _keys(self) -> list[bytes]:
        return [key for (key,) in self._database.query("SELECT key FROM states")]

    def _delete(self, connection: sqlite3.Connection, key: bytes) -> bool:
        if isinstance(key, bytes):
            self._storage.remove(key)
        return super()._delete(connection, key)
