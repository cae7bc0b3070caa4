"""An SQLite database that threads and processes share, and that starts afresh when it is damaged."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from reame.config.home import private_directory
from reame.errors import StorageError
from reame.host.disks import journal_pragmas
from reame.memory.index import schema

log = logging.getLogger("reame")

# Writers hold the lock for milliseconds, but an erasure rewrites the whole file.
_LOCK_SECONDS = 20
_RETRY_SECONDS = 0.005


class _Link:
    """A connection, the lock that guards it, and which file it has open."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: sqlite3.Connection | None = None
        self.inode = 0

    def close(self) -> None:
        with self.lock:
            if self.connection:
                self.connection.close()
            self.connection = None


class Database:
    """Lives at `path`, or in RAM when that is None. It is opened at need, so a disk may fail and recover.

    Its log is emptied whenever it passes `log_bytes`. `on_create` runs when it starts out empty.
    """

    def __init__(self, path: Path | None, log_bytes: int, on_create: Callable[[], None]) -> None:
        self._path = path
        self._log_bytes = log_bytes
        self._on_create = on_create
        self._writer = _Link()
        # On disk, look-ups have a connection of their own and never wait for a write.
        self._reader = _Link() if path else self._writer
        self._writing_thread: int | None = None

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        # Within a transaction, its own changes must show.
        is_writing = self._writing_thread == threading.get_ident()
        with self._use(self._writer if is_writing else self._reader) as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One within another is a part of it."""
        with self._use(self._writer) as connection:
            if connection.in_transaction:
                yield connection
                return
            # SQLite's own checkpoints give way to other processes, and so put no bound on the log.
            if self._log_size() > self._log_bytes:
                _empty_log(connection)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                self._writing_thread = threading.get_ident()
                try:
                    yield connection
                finally:
                    self._writing_thread = None

    def scrub(self) -> None:
        """Leaves no trace of deleted rows in the file's free space or in the log."""
        with self._use(self._writer) as connection:
            connection.execute("VACUUM")
            _empty_log(connection)

    def check(self) -> None:
        """Reads the whole file, which starts afresh and raises if it is damaged."""
        with self._use(self._writer) as connection:
            if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    @contextmanager
    def _use(self, link: _Link) -> Iterator[sqlite3.Connection]:
        with link.lock:
            try:
                yield self._connect(link)
            except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
                if _is_damage(error):
                    self._discard(link)
                raise StorageError(str(error)) from error

    def _connect(self, link: _Link) -> sqlite3.Connection:
        # The user, or another process that found it damaged, may have replaced the file.
        if link.connection and (link.connection.in_transaction or link.inode == self._inode()):
            return link.connection
        link.close()
        if self._path is None:
            return self._open(link, ":memory:")
        private_directory(self._path.parent)
        with self._file_lock(self._path):
            if not self._path.exists():
                self._remove_files(self._path)
                self._path.touch(mode=0o600)
            return self._open(link, str(self._path))

    def _open(self, link: _Link, name: str) -> sqlite3.Connection:
        link.inode = self._inode()
        connection = sqlite3.connect(name, _LOCK_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > schema.VERSION:
                raise StorageError(f"a later version of Reame wrote it (format {version})")
            if version < 1:
                connection.execute("PRAGMA auto_vacuum=FULL")  # So that the file shrinks with its entries.
            for pragma in (*journal_pragmas(self._path), "secure_delete=ON", "temp_store=MEMORY"):
                connection.execute(f"PRAGMA {pragma}")
            if version < 1:
                self._on_create()
            if version < schema.VERSION:
                statements = ["BEGIN IMMEDIATE", *schema.upgrade(max(0, version)), "COMMIT"]
                connection.executescript(";\n".join(statements))
        except BaseException:
            connection.close()
            raise
        link.connection = connection
        return connection

    def _discard(self, link: _Link) -> None:
        link.close()
        if self._path is None:
            return
        with suppress(OSError), self._file_lock(self._path):
            if link.inode == self._inode():
                log.warning("The cache's index at %s was damaged, so the cache starts empty.", self._path)
                self._remove_files(self._path)

    def _log_size(self) -> int:
        with suppress(OSError):
            return Path(f"{self._path}-wal").stat().st_size if self._path else 0
        return 0

    def _inode(self) -> int:
        with suppress(OSError):
            return self._path.stat().st_ino if self._path else 0
        return -1

    @staticmethod
    def _file_lock(path: Path) -> FileLock:
        return FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS, mode=0o600)

    @staticmethod
    def _remove_files(path: Path) -> None:
        for suffix in ("-wal", "-shm", "-journal", ""):
            Path(f"{path}{suffix}").unlink(missing_ok=True)


def _empty_log(connection: sqlite3.Connection) -> None:
    # This waits for readers and writers, but gives up at once on meeting another checkpoint.
    deadline = time.monotonic() + _LOCK_SECONDS
    while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise StorageError("another process keeps the index's log open")
        time.sleep(_RETRY_SECONDS)


def _is_damage(error: Exception) -> bool:
    """As opposed to a disk that is full, locked or read-only, which leaves the file sound."""
    passing = ("locked", "full", "disk I/O", "readonly", "unable to open", "locking protocol")
    return not isinstance(error, sqlite3.ProgrammingError) and not any(s in str(error) for s in passing)
