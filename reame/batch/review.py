"""The rows that a person should check, least sure first."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from reame.batch.accuracy import Accuracy
from reame.batch.results import Result
from reame.batch.scratch import scratch
from reame.files.outputs import OutputFile, Style
from reame.files.rows import Json, unused_name


class Columns(Protocol):
    columns: list[str]

    def record(self, result: Result) -> Json: ...


@contextmanager
def with_thresholds(results: Iterable[Result], accuracy: Accuracy) -> Iterator[Iterator[Result]]:
    """Yields the results again, once `accuracy` has seen them all and so knows which confidences to doubt."""
    with scratch("CREATE TABLE results (result BLOB)") as database:
        for result in results:
            accuracy.add(result)
            database.execute("INSERT INTO results VALUES (?)", [pickle.dumps(result)])
        thresholds = accuracy.thresholds()

        def held(stored: bytes) -> Result:
            result: Result = pickle.loads(stored)
            result.hold_to(thresholds)
            return result

        yield (held(stored) for (stored,) in database.execute("SELECT result FROM results"))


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
