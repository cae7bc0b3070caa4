"""A job's rows, and the distinct requests that are needed to answer them.

The input is read once, so it may be edited or removed while the job runs.
"""

import json
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from reame.batch.scratch import scratch
from reame.batch.work import Request
from reame.errors import ConfigError
from reame.files.rows import Json
from reame.memory.ownership import digest, hash_tag

_TABLES = """
    CREATE TABLE entries (number INTEGER PRIMARY KEY, key BLOB, lot BLOB, details BLOB);
    CREATE INDEX entries_by_key ON entries (key);
    CREATE TABLE requests (key BLOB PRIMARY KEY, prefix TEXT, url TEXT, body TEXT, draw INTEGER);
    CREATE TABLE draws (key BLOB PRIMARY KEY, count INTEGER);
    CREATE TABLE sources (key BLOB, tag TEXT, PRIMARY KEY (key, tag));
"""
_REQUESTS = "SELECT key, url, body, draw FROM requests"
# The fields that make a prompt, in the order in which the model reads them.
_PROMPT = ("cache_salt", "tools", "response_format", "labels", "instructions", "messages", "input", "prompt")


@dataclass(frozen=True)
class RowRequest:
    """A row, with its request or the reason why it has none."""

    fields: Json
    request: Request | None = None
    error: str = ""
    document: str = ""
    """The part of the prompt that is the row's own."""
    expected: dict[str, str] = field(default_factory=dict)
    """The right answers that are known, by field."""
    doubt: str = ""
    """Why a person should look at the row, whatever its answer."""
    file: str = ""
    """A document's name. The rest is of documents too."""
    sources: tuple[str, ...] = ()
    """The tags by which it is forgotten alone."""
    text: str = ""
    excerpt: str = ""
    """What the prompt has of `text`, where the whole is too long."""


class Planned(NamedTuple):
    number: int
    """Its place in the input, from 1."""
    key: bytes | None
    """Of its request, which stands in for `entry.request`."""
    entry: RowRequest

    @property
    def name(self) -> str:
        return self.entry.file or f"Row {self.number}"


class JobPlan:
    def __init__(self, database: sqlite3.Connection, entries: Iterable[RowRequest]) -> None:
        self._database = database
        self.columns: dict[str, None] = {}
        """Those of any row, in order."""
        self.users: set[str] = set()
        self.document_characters = 0
        self.holds_documents = False
        for number, entry in enumerate(entries, start=1):
            self._add(number, entry)
        if not len(self):
            raise ConfigError("The input has no rows.")

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM entries").fetchone()[0])

    def __iter__(self) -> Iterator[Planned]:
        """In the order of the input."""
        for number, key, details in self._database.execute("SELECT number, key, details FROM entries"):
            yield Planned(number, key, pickle.loads(details))

    def row_counts(self) -> Iterator[tuple[bytes | None, int]]:
        """Each request's key, and how many rows wait for it. None counts the rows that have no request."""
        return self._database.execute("SELECT key, count(*) FROM entries GROUP BY key")

    def rows_of(self, key: bytes) -> int:
        return int(self._database.execute("SELECT count(*) FROM entries WHERE key = ?", [key]).fetchone()[0])

    def requests(self) -> Iterator[Request]:
        """Sorted by their prompts, so that those with a common start come together, and else shuffled."""
        query = f"{_REQUESTS} WHERE key IN (SELECT key FROM entries) ORDER BY prefix, key"
        return (self._request(*found) for found in self._database.execute(query))

    def request(self, key: bytes) -> Request:
        return self._request(*self._database.execute(f"{_REQUESTS} WHERE key = ?", [key]).fetchone())

    def sources(self) -> Iterator[tuple[str, bytes]]:
        """Each tag of a folder's files, hashed, with the key of a request that has its text."""
        return ((hash_tag(tag), key) for key, tag in self._database.execute("SELECT key, tag FROM sources"))

    def replace(self, number: int, entry: RowRequest) -> None:
        query = "UPDATE entries SET key = ?, details = ? WHERE number = ?"
        self._database.execute(query, [*self._store(entry), number])

    def keep_sample(self, size: int) -> None:
        """Drops the other rows. The same ones stay each time, so that two prompts can be compared."""
        query = "DELETE FROM entries WHERE number NOT IN (SELECT number FROM entries ORDER BY lot LIMIT ?)"
        self._database.execute(query, [min(size, len(self))])

    def _request(self, key: bytes, url: str, body: str, draw: int) -> Request:
        tags = self._database.execute("SELECT tag FROM sources WHERE key = ?", [key])
        return Request(url, json.loads(body), draw, tuple(tag for (tag,) in tags))

    def _add(self, number: int, entry: RowRequest) -> None:
        self.document_characters += len(entry.document)
        self.holds_documents |= bool(entry.file)
        key, details = self._store(entry)
        # A sample takes first the rows that can be computed and checked.
        lot = bytes([not key, not entry.expected]) + digest(str(number))[:8]
        self._database.execute("INSERT INTO entries VALUES (?, ?, ?, ?)", [number, key, lot, details])

    def _store(self, entry: RowRequest) -> tuple[bytes | None, bytes]:
        """Stores its request, and gives that one's key with the rest of the entry."""
        self.columns.update(dict.fromkeys(entry.fields))
        if key := self._add_request(entry.request) if entry.request else None:
            for tag in entry.sources:
                self._database.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", [key, tag])
        return key, pickle.dumps(replace(entry, request=None))

    def _add_request(self, request: Request) -> bytes:
        if request.is_random:
            count = "INSERT INTO draws VALUES (?, 0) ON CONFLICT (key) DO UPDATE SET count = count + 1"
            self._database.execute(count, [request.key])
            [[draw]] = self._database.execute("SELECT count FROM draws WHERE key = ?", [request.key])
            request = replace(request, draw=draw)
        if isinstance(user := request.body.get("user"), str):
            self.users.add(user)
        prefix = json.dumps([request.body.get(name) for name in _PROMPT])
        values = [request.key, prefix, request.url, json.dumps(request.body), request.draw]
        self._database.execute("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?)", values)
        return request.key


@contextmanager
def planning(entries: Iterable[RowRequest]) -> Iterator[JobPlan]:
    with scratch(_TABLES) as database:
        yield JobPlan(database, entries)
