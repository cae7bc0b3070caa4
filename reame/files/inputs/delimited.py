"""CSV and TSV, whatever their separator."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from reame.files.folders import MOST_BYTES
from reame.files.inputs import table
from reame.files.inputs.table import GridRow, Header
from reame.files.inputs.text import open_text
from reame.files.rows import Row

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


def _records(path: Path, separator: str) -> Iterator[GridRow]:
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
                    if separator == "\t" and _are_rows(taken, len(cells)):
                        raise csv.Error
                    taken.clear()
                    yield GridRow(cells)
                return
            except csv.Error:
                broken, *rest = taken
                taken.clear()
                returned.extendleft(reversed(rest))
                yield _unquoted(broken, separator)


def _are_rows(lines: list[str], width: int) -> bool:
    """TSV is often written without quoting, and then two stray quotes make one cell of the rows between."""
    return (
        len(lines) > 1 and width > 1 and all(line.count("\t") == width - 1 for line in lines if line.strip())
    )


def _unquoted(line: str, separator: str) -> GridRow:
    """Quotes that come in pairs are text, as in `"Urgent" she said`. Cells that are well quoted stay so."""
    mark = re.escape(separator)
    cell = rf'(?: *"((?:[^"]|"")*)" *|([^{mark}]*)){mark}'
    found = re.findall(cell, line.rstrip("\n").replace("\0", "") + separator)
    cells = [quoted.replace('""', '"') or bare for quoted, bare in found]
    if any(bare.count('"') % 2 for _, bare in found):
        return GridRow(cells, "A quote in this row is not closed, or not doubled.")
    return GridRow(cells)
