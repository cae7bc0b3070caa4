"""Picks a workbook's sheet, and brings its rows from the process that parses it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from reame.errors import RequestError
from reame.files import limits
from reame.files.formats import Format
from reame.files.grid import GridRow
from reame.files.inputs.header import find_header, head_of
from reame.files.isolation import Isolation
from reame.files.rows import listed, matching
from reame.files.sheets import open_sheets

_BATCH_ROWS = 500


def records(
    path: Path, format: Format, wanted: Sequence[str], sheet: str | None, note: Callable[[str], None]
) -> Iterator[GridRow]:
    with closing(Isolation()) as isolation:
        for item in isolation.run(_parse, path, format, wanted, sheet):
            if isinstance(item, str):
                note(item)
            else:
                yield from item


def _parse(
    path: Path, format: Format, wanted: Sequence[str], sheet: str | None
) -> Iterator[str | list[GridRow]]:
    """The sheet that is named, or the first that has the wanted columns."""
    sheets = open_sheets(path, format)
    if sheet is not None:
        if not (named := matching(sheet, sheets)):
            raise RequestError(f"There is no sheet {sheet!r}. The sheets are: {listed(sheets)}.")
        chosen = named[0]
    elif len(sheets) == 1:
        [chosen] = sheets
    else:
        heads = {name: head for name, rows in sheets.items() if (head := head_of(rows()))}
        if not heads:
            return
        # A cover or a page of notes has one column, or one row.
        merits = {
            name: (find_header(head, wanted).found, sum(len(row.filled) > 1 for row in head) > 1)
            for name, head in heads.items()
        }
        chosen = max(merits, key=merits.__getitem__)
        if others := [name for name in heads if name != chosen]:
            yield f"Reading the sheet {chosen!r} alone, and not {listed(others)}. --sheet picks another."
    rows = map(_bounded, sheets[chosen]())
    while batch := list(islice(rows, _BATCH_ROWS)):
        yield batch


def _bounded(row: GridRow) -> GridRow:
    return row if sum(map(len, row.cells)) <= limits.TEXT_BYTES else row.too_long()
