"""One task's SQLite database. Unlike the cache's index it is users' data: synced, and never dropped."""

import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from filelock import FileLock

from reame.config.home import private_directory
from reame.config.private_files import sync
from reame.errors import RequestError, StorageError

VERSION = 1
_LOCK_SECONDS = 60

_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE task (created_at REAL NOT NULL, definition TEXT NOT NULL, version TEXT NOT NULL,
        lineage TEXT NOT NULL, tuned_on INTEGER NOT NULL, report TEXT);
    CREATE TABLE examples (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, checksum BLOB NOT NULL,
        characters INTEGER NOT NULL, by_teacher TEXT NOT NULL, "values" TEXT NOT NULL, text TEXT NOT NULL);
    CREATE TABLE tags (example TEXT NOT NULL, tag TEXT NOT NULL, taught_at REAL NOT NULL,
        is_late INTEGER NOT NULL, PRIMARY KEY (example, tag)) WITHOUT ROWID;
    CREATE TRIGGER example_removed AFTER DELETE ON examples
        BEGIN DELETE FROM tags WHERE example = old.id; END;
    CREATE TABLE history (hour INTEGER NOT NULL, version TEXT NOT NULL, started_at REAL NOT NULL,
        examples INTEGER NOT NULL, answers INTEGER NOT NULL, sure INTEGER NOT NULL, UNIQUE (hour, version));
    PRAGMA user_version = {VERSION};
"""

Fill = Callable[[sqlite3.Connection], None]


class Database(ABC):
    def __init__(self, name: str) -> None:
        self.name = name

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connect() as connection, connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self, *, patient: bool = True) -> Iterator[sqlite3.Connection]:
        """All or nothing, and synced when the block ends."""
        with self._explained(), self._locked(patient), self._connect() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def scrub(self) -> None:
        """`secure_delete` misses the copies that a row leaves behind when pages are rearranged."""
        with self._explained(), self._locked(patient=True), self._connect() as connection:
            connection.execute("VACUUM")

    @abstractmethod
    def _connect(self) -> AbstractContextManager[sqlite3.Connection]: ...

    @abstractmethod
    def _locked(self, patient: bool) -> AbstractContextManager[object]: ...

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RequestError, StorageError):
            raise
        except (OSError, sqlite3.OperationalError) as error:
            raise StorageError(f"The task {self.name!r} cannot be read or saved: {error}.") from error
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            raise damaged(self.name) from error


class RamDatabase(Database):
    def __init__(self, name: str, fill: Fill) -> None:
        super().__init__(name)
        self._lock = threading.RLock()
        self._connection = _open(":memory:")
        self._connection.executescript(_SCHEMA)
        fill(self._connection)

    def __del__(self) -> None:
        self._connection.close()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            yield self._connection

    def _locked(self, patient: bool) -> AbstractContextManager[object]:
        return self._lock


class FileDatabase(Database):
    """It is opened for each use, since another process may delete it and make it anew."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.stem)
        self.path = path
        self._journal = Path(f"{path}-journal")

    def create(self, fill: Fill) -> None:
        """Unless it exists. It appears whole or not at all."""
        draft = self.path.with_name("draft")
        with self._explained(), self._locked(patient=True):
            if self.path.exists():
                return
            for stray in (draft, self._journal):  # A crash may have left them.
                stray.unlink(missing_ok=True)
            draft.touch(mode=0o600)
            with closing(_open(str(draft))) as connection:
                connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {_SCHEMA}")
                fill(connection)
            sync(draft)
            draft.replace(self.path)
            for folder in self.path.parents[:3]:
                sync(folder)

    def delete(self) -> None:
        if not self.path.exists():
            raise not_found(self.name)
        with self._explained(), self._locked(patient=True):
            self.path.unlink(missing_ok=True)
            self._journal.unlink(missing_ok=True)
            sync(self.path.parent)

    def holds(self, text: str) -> bool:
        """Whether a person could find `text` in the file, however damaged it is."""
        return text.encode() in self.path.read_bytes()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = _open(f"{self.path.as_uri()}?mode=rw")
        except sqlite3.OperationalError:
            if self.path.exists():
                raise
            raise not_found(self.name) from None
        with closing(connection):
            if connection.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                raise damaged(self.name)
            yield connection

    def _locked(self, patient: bool) -> AbstractContextManager[object]:
        """SQLite's own lock is on the file, and so could not keep a writer from its deletion."""
        path = private_directory(self.path.parent) / "lock"
        return FileLock(path, timeout=_LOCK_SECONDS if patient else 0, mode=0o600)


def not_found(name: str) -> RequestError:
    return RequestError(f"There is no task {name!r}.", "task", "task_not_found")


class DamagedTaskError(StorageError):
    """Unlike a disk that is busy or full, this does not pass."""


def damaged(name: str) -> DamagedTaskError:
    return DamagedTaskError(
        f"The task {name!r} is damaged, or comes from a later Reame. Restore its file, or delete the task."
    )


def _open(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, _LOCK_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    try:
        # EXTRA also syncs the removal of the journal, which is the moment at which a change counts.
        for pragma in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
