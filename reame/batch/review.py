"""The rows that a person should check, least sure first."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reame.batch.results import Layout, Result
from reame.batch.scratch import scratch
from reame.files.output import writing
from reame.files.rows import unused_name


@contextmanager
def reviewing(path: Path, layout: Layout) -> Iterator[Callable[[Result], None]]:
    """Yields what to call with every result. A row is as in the output, after its number and the reasons."""
    row, why = (unused_name(name, layout.columns) for name in ("row", "why"))

    def add(result: Result) -> None:
        if result.doubts:
            record = {row: result.row.number, why: "; ".join(result.doubts)} | layout.record(result)
            database.execute("INSERT INTO doubts VALUES (?, ?)", [result.sureness, json.dumps(record)])

    with scratch("CREATE TABLE doubts (sureness REAL, record TEXT)") as database:
        yield add
        with writing(path, [row, why, *layout.columns]) as write:
            for (text,) in database.execute("SELECT record FROM doubts ORDER BY sureness, rowid"):
                write(json.loads(text))
