"""One tier of the cache, in RAM or on disk: its tables, and how they divide its budget."""

from pathlib import Path

from reame.home import private_directory
from reame.memory.archive import ArchiveLog
from reame.memory.blocks import Blocks
from reame.memory.database import Database
from reame.memory.origin import Scope
from reame.memory.replies import Replies
from reame.memory.shelves import DiskShelf, RamShelf, Shelf
from reame.memory.usage import UsageLog

INDEX_FILE = "index.sqlite"
BLOCKS_FOLDER = "blocks"

# A token of text is ten thousand times smaller than its KV, so a small share holds a great deal.
_TEXT_SHARE = 0.02


class Store:
    """Lives in `directory`, or in RAM when that is None. Its methods raise OSError when the disk fails."""

    def __init__(self, directory: Path | None, budget: int) -> None:
        shelf: Shelf = DiskShelf(private_directory(directory) / BLOCKS_FOLDER) if directory else RamShelf()
        # Blocks that a lost index knew of could be neither found, evicted nor erased.
        self.database = Database(directory / INDEX_FILE if directory else None, on_create=shelf.clear)
        text_budget = int(budget * _TEXT_SHARE)
        self.blocks = Blocks(self.database, shelf, budget - 2 * text_budget)
        self.replies = Replies(self.database, text_budget)
        self.archive = ArchiveLog(self.database, text_budget)
        self.usage = UsageLog(self.database)
        self.tables = (self.blocks, self.replies, self.archive)

    def size(self) -> int:
        return sum(table.totals().bytes for table in self.tables)

    def trim(self) -> None:
        for table in self.tables:
            table.trim()

    def erase(self, scope: Scope) -> dict[str, int]:
        """Removes entries beyond recovery, and says how many from each table."""
        erased = {table.table: table.erase(scope) for table in self.tables}
        # What was evicted earlier may linger in the log, so a request to erase always scrubs.
        if scope.unused_since is None or any(erased.values()):
            self.database.scrub()
        return erased

    def recall(self, name: str, subject: str) -> object:
        """The value noted under `name`, provided that it was about the same `subject`."""
        rows = self.database.query("SELECT value FROM facts WHERE name = ? AND subject = ?", [name, subject])
        return rows[0][0] if rows else None

    def note(self, name: str, subject: str, value: bytes | int) -> None:
        with self.database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", [name, subject, value])

    def close(self) -> None:
        self.database.close()
