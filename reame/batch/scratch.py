"""Room on disk for what grows with the input, so that memory stays flat."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from reame.errors import StorageError


@contextmanager
def scratch(tables: str) -> Iterator[sqlite3.Connection]:
    """A database in a temporary file without a name, of which not even `kill -9` leaves a trace."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; {tables}")
            yield database
    except sqlite3.OperationalError as error:
        raise StorageError(f"Cannot use a temporary file: {error}. TMPDIR says where they go.") from error
