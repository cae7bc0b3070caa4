"""One tier of the cache, in RAM or on disk: its tables, and how they divide its budget."""

from pathlib import Path

from reame.memory.index.database import Database
from reame.memory.index.savings_table import SavingsTable
from reame.memory.kv.blocks import Blocks
from reame.memory.kv.storage import BlockStorage, DiskStorage, RamStorage
from reame.memory.ownership import Scope
from reame.memory.states import States
from reame.memory.text.archive import ArchiveLog
from reame.memory.text.replies import Replies

INDEX_FILE = "index.sqlite"
BLOCKS_FOLDER = "blocks"
STATES_FOLDER = "states"

# A token of text is ten thousand times smaller than its KV, so a small share holds a great deal.
_TEXT_SHARE = 0.02
_LOG_SHARE = 1 / 16
_LARGEST_LOG = 4 << 20
_EMPTY_INDEX_BYTES = 128 << 10


class Cache:
    """Lives in `directory`, or in RAM when that is None. Its methods raise OSError when the disk fails."""

    def __init__(self, directory: Path | None, budget: int) -> None:
        storages: list[BlockStorage] = [
            DiskStorage(directory / name) if directory else RamStorage()
            for name in (BLOCKS_FOLDER, STATES_FOLDER)
        ]

        def clear_files() -> None:
            """Those that a lost index knew of could be neither found, evicted nor erased."""
            for storage in storages:
                storage.clear()

        log_bytes = min(int(budget * _LOG_SHARE), _LARGEST_LOG)
        self.database = Database(directory / INDEX_FILE if directory else None, log_bytes, clear_files)
        if directory:  # A transaction that starts within the log's limit may end well beyond it.
            budget = max(0, budget - _EMPTY_INDEX_BYTES - 3 * log_bytes)
        text_budget = int(budget * _TEXT_SHARE)
        self.blocks = Blocks(self.database, storages[0], budget - 2 * text_budget)
        self.states = States(self.database, storages[1], self.blocks)
        self.replies = Replies(self.database, text_budget)
        self.archive = ArchiveLog(self.database, text_budget)
        self.usage = SavingsTable(self.database)
        self.tables = (self.states, self.blocks, self.replies, self.archive)

    def size(self) -> int:
        return sum(table.totals().bytes for table in self.tables)

    def tidy(self) -> None:
        """Puts right what a crash, or a larger budget, has left."""
        self.remove_strays()
        for table in self.tables:
            table.trim()

    def remove_strays(self) -> None:
        self.blocks.remove_strays()
        self.states.remove_strays()

    def remove(self, scope: Scope) -> dict[str, int]:
        """Says how many entries went from each table. Traces of them stay until `scrub`."""
        return {table.table: table.erase(scope) for table in self.tables}

    def scrub(self) -> None:
        self.remove_strays()
        self.database.scrub()

    def erase(self, scope: Scope) -> None:
        """Removes entries beyond recovery."""
        # What was evicted earlier may linger in the log, so a request to erase always scrubs.
        if any(self.remove(scope).values()) or scope.unused_since is None:
            self.scrub()

    def recall(self, name: str, subject: str) -> object:
        """The value noted under `name`, provided that it was about the same `subject`."""
        rows = self.database.query("SELECT value FROM facts WHERE name = ? AND subject = ?", [name, subject])
        return rows[0][0] if rows else None

    def note(self, name: str, subject: str, value: bytes | int) -> None:
        with self.database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", [name, subject, value])

    def close(self) -> None:
        self.database.close()
