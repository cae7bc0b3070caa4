"""The rows that a person should check, least sure first."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from reame.batch.results import Result
from reame.batch.scratch import scratch
from reame.files.outputs import OutputFile, Style
from reame.files.rows import Json, unused_name


class Columns(Protocol):
    columns: list[str]

    def record(self, result: Result) -> Json: ...


@contextmanager
def reviewing(file: OutputFile, layout: Columns, style: Style) -> Iterator[Callable[[Result], None]]:
    """Yields what to call with every result. A row is as in the output, after its number and the reasons."""
    row, why = (unused_name(name, layout.columns) for name in ("row", "why"))

    def add(result: Result) -> None:
        if result.doubts:
            record = {row: result.row.number, why: "; ".join(result.doubts)} | layout.record(result)
            database.execute("INSERT INTO doubts VALUES (?, ?)", [result.sureness, pickle.dumps(record)])

    with scratch("CREATE TABLE doubts (sureness REAL, record BLOB)") as database:
        yield add
        with file.writing([row, why, *layout.columns], style) as write:
            for (record,) in database.execute("SELECT record FROM doubts ORDER BY sureness, rowid"):
                write(pickle.loads(record))
