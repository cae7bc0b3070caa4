"""Finds the header among a grid's first records, and makes rows of those below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import mean, median_low
from typing import NamedTuple

from reame.errors import ConfigError
from reame.files.rows import Row, check_columns, column_key, listed, matching

HEAD_RECORDS = 50
"""More than any title block, and enough to show how wide the rows are."""
_NUMBER = re.compile(r"-?\d[\d.,:/ -]*")
"""Or a date."""


class GridRow(NamedTuple):
    cells: list[str]
    error: str = ""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def width(self) -> int:
        """Up to its last filled cell."""
        return max((n for n, cell in enumerate(self.cells, start=1) if cell.strip()), default=0)


class Header(NamedTuple):
    place: int
    """Among the records that are not empty."""
    cells: list[str]
    found: int
    """How many of the wanted columns it has."""
    agreement: float
    """The share of the next records whose cells line up with its own."""


def find_header(records: Iterable[GridRow], wanted: Sequence[str]) -> Header:
    """It is the first record to name the most wanted columns and, unlike a title, to be as wide as a row."""
    head = list(islice(_not_empty(records), HEAD_RECORDS))
    if not head:
        return Header(0, [], 0, 0)
    usual = median_low(record.filled for record in head[len(head) // 2 :])
    merits = [
        (sum(bool(matching(name, record.cells)) for name in wanted), record.width >= usual)
        if _could_be_header(place, head)
        else (0, False)
        for place, record in enumerate(head)
    ]
    place = merits.index(max(merits))
    header, *below = head[place:]
    fit = [row.width <= len(header.cells) and header.width <= len(row.cells) for row in below]
    return Header(place, header.cells, merits[place][0], mean(fit or [1]))


def read(
    records: Iterable[GridRow], header: Header, wanted: Sequence[str], *, may_shift: bool = True
) -> Iterator[Row]:
    """Where no cell `may_shift`, one beyond the header is only a column without a name."""
    if not header.cells:
        return
    titles = header.cells
    names = _names(titles, wanted)
    for cells, error in islice(_not_empty(records), header.place + 1, None):
        if not may_shift and (width := GridRow(cells).width) > len(titles):
            titles = [*titles, *[""] * (width - len(titles))]
            names = _names(titles, wanted)
        fields = {
            name: cell
            for name, title, cell in zip(names, titles, [*cells, *[""] * len(names)], strict=False)
            if title.strip() or cell.strip()
        }
        if extra := [cell for cell in cells[len(names) :] if cell.strip()]:
            error = (
                f"The row has more cells than the header, so it may be shifted. Left over: {listed(extra)}."
            )
        yield Row(fields, error)


def _could_be_header(place: int, head: list[GridRow]) -> bool:
    """A row's cell may spell a wanted name too, and must not hide the rows above it.

    A row is known by a number or a value that its column has again, below a line of names as full as itself.
    """
    record = head[place]
    if not any(above.filled >= max(record.filled, 2) and not _has_number(above) for above in head[:place]):
        return True
    return not _has_number(record) and not any(
        cell.strip() and cell == other_cell
        for other in head
        if other.cells != record.cells
        for cell, other_cell in zip(record.cells, other.cells, strict=False)
    )


def _has_number(record: GridRow) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in record.cells)


def _not_empty(records: Iterable[GridRow]) -> Iterator[GridRow]:
    return (record for record in records if record.filled)


def _names(titles: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """A name for every column, also for those whose title is missing or taken."""
    names: list[str] = []
    for number, title in enumerate(titles, start=1):
        name = " ".join(title.split())
        if name in names and column_key(name) in map(column_key, wanted):
            raise ConfigError(f"Two columns are called {name!r}. Rename one.")
        name = name or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names.append(name)
    check_columns(wanted, names)
    return names
