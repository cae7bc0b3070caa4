"""Which of a folder's files each stored answer came from, so that one file can be forgotten alone."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

# Stands for the answers of a Reame that did not note their files.
_UNTRACED = ""


def note_sources(database: sqlite3.Connection, sources: Iterable[tuple[str, bytes]]) -> None:
    """Takes hashed tags with the keys of their requests, before those are computed."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        if not _has_table(database):
            database.execute("CREATE TABLE sources (tag TEXT, key BLOB, PRIMARY KEY (tag, key))")
            database.execute("INSERT INTO sources SELECT ?, x'' FROM answers LIMIT 1", [_UNTRACED])
        database.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", sources)


def erase_source(path: Path, tag: str) -> bool:
    """Says whether the answers at `path` had any of it."""
    with closing(sqlite3.connect(path)) as database:
        if not _has(database, tag):
            return False
        database.execute("PRAGMA secure_delete = ON")
        with database:
            database.execute(
                "DELETE FROM answers WHERE key IN (SELECT key FROM sources WHERE tag = ?)", [tag]
            )
        # Free pages and the write-ahead log may hold older copies. The tag goes last, so that an erasure
        # that was cut short can be asked for again.
        database.execute("VACUUM")
        if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("the job's answers are in use")
        with database:
            database.execute("DELETE FROM sources WHERE tag = ?", [tag])
        return True


def is_traced(path: Path) -> bool:
    with closing(sqlite3.connect(path)) as database:
        return _has_table(database) and not _has(database, _UNTRACED)


def _has(database: sqlite3.Connection, tag: str) -> bool:
    return _has_table(database) and bool(
        database.execute("SELECT 1 FROM sources WHERE tag = ?", [tag]).fetchall()
    )


def _has_table(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'sources'").fetchall())
