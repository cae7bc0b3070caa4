"""CSV and TSV, whatever their separator."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from reame.batch.inputs import table
from reame.batch.inputs.table import Header, Record
from reame.batch.inputs.text import open_text
from reame.batch.rows import Row
from reame.documents import MOST_BYTES

_SEPARATORS = ",;\t|"


def read(path: Path, wanted: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(MOST_BYTES)
    headers = {each: table.find_header(_records(path, each), wanted) for each in _SEPARATORS}
    separator = max(headers, key=lambda each: _merit(headers[each]))
    return table.read(_records(path, separator), headers[separator], wanted)


def _merit(header: Header) -> tuple[float, ...]:
    """A wrong separator leaves one column, on which all rows agree, so several columns count for more."""
    is_grid = len(header.cells) > 1 and header.agreement >= 0.5
    return header.found, is_grid, header.agreement, len(header.cells)


def _records(path: Path, separator: str) -> Iterator[Record]:
    """A quote that is never closed costs its own line, and does not swallow those after it."""
    taken: list[str] = []
    returned: deque[str] = deque()

    def lines() -> Iterator[str]:
        while line := returned.popleft() if returned else file.readline():
            taken.append(line)
            yield line.replace("\0", "")  # Fixed-width exports pad with it.

    with open_text(path) as file:
        while True:
            try:
                for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
                    taken.clear()
                    yield Record(cells)
                return
            except csv.Error:
                broken, *rest = taken
                taken.clear()
                returned.extendleft(reversed(rest))
                yield _unquoted(broken, separator)


def _unquoted(line: str, separator: str) -> Record:
    """Quotes that come in pairs are text, as in `"Urgent" she said`."""
    cells = line.rstrip("\n").split(separator)
    if any(cell.count('"') % 2 for cell in cells):
        return Record(cells, "A quote in this row is not closed, or not doubled.")
    return Record(cells)
