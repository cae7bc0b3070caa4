"""Finds the header among a table's first records."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from statistics import mean, median_low
from typing import NamedTuple

from reame.files.grid import GridRow, is_number
from reame.files.rows import column_key, matching

_HEAD_RECORDS = 50
"""More than any title block, and enough to show how wide the rows are."""
FENCE = re.compile(r"\s*(```|~~~)\w*\s*")
"""What a chat puts around a table."""
_NO_VALUE = re.compile(r"n/?a|n\.a\.|none|null|nan|nil|unknown|tbd|#.*|\W*", re.IGNORECASE)


class Header(NamedTuple):
    start: int
    end: int
    """Its place in the head, as for a slice."""
    titles: list[str]
    found: int
    """How many of the wanted columns it has."""
    agreement: float
    """The share of the next records whose cells line up with its own, or half that of the first three."""


def head_of(records: Iterable[GridRow]) -> list[GridRow]:
    return list(islice((record for record in records if not record.is_empty), _HEAD_RECORDS))


def find_header(head: list[GridRow], wanted: Sequence[str]) -> Header:
    """It is the first record to name the most wanted columns and, unlike a title, to be as wide as a row."""
    if not head:
        return Header(0, 0, [], 0, 0)
    usual = median_low(len(record.filled) for record in head[len(head) // 2 :])
    merits = [
        (_found(wanted, record.cells), record.width >= usual and not FENCE.fullmatch(record.cell(0)))
        if _could_be_header(place, head)
        else (0, False)
        for place, record in enumerate(head)
    ]
    place = merits.index(max(merits))
    if head[place].has_number and not merits[place][0]:
        place = _names_near(place, head, usual)
    # Of two exports that were joined, the later may be the wider.
    place = next((above for above in range(place - 1) if _heads_rows(above, head, head[place])), place)
    place = next((above for above in range(place) if _starts_table(above, head, place, wanted)), place)
    start, end = _extent(place, head, wanted)
    titles = head[start].cells if end == start + 1 else _stacked(*head[start:end])
    width = GridRow(0, titles).width
    rows = takewhile(lambda record: not repeats(titles, record), head[end:])
    fit = [row.width <= len(titles) and width <= len(row.cells) for row in rows]
    agreement = max(mean(fit), mean(fit[:3]) / 2) if fit else 1
    return Header(start, end, titles, _found(wanted, titles), agreement)


def repeats(titles: Sequence[str], record: GridRow) -> bool:
    """Whether the record is the same header again, perhaps with columns added, dropped or moved."""
    before, now = (set(map(column_key, cells)) - {""} for cells in (titles, record.cells))
    shared = len(before & now)
    return before == now or (
        shared >= 2 and 2 * shared > min(len(before), len(now)) and not record.has_number
    )


def numeric_columns(rows: Sequence[GridRow]) -> list[int]:
    """Those that hold numbers or dates, but for a stray cell."""
    numbers = Counter(index for row in rows for index, cell in enumerate(row.cells) if is_number(cell))
    return [n for n, count in numbers.items() if count >= 0.8 * sum(bool(row.cell(n)) for row in rows)]


def names_numbers(record: GridRow, below: Sequence[GridRow]) -> bool:
    """Whether it has words where the rows below have numbers, and no number itself."""
    words = [record.cell(index) for index in numeric_columns(below)]
    return not record.has_number and not all(map(_NO_VALUE.fullmatch, words))


def _found(wanted: Sequence[str], titles: Sequence[str]) -> int:
    return sum(bool(matching(name, titles)) for name in wanted)


def _could_be_header(place: int, head: list[GridRow]) -> bool:
    """A row's cell may spell a wanted name too, and must not hide the rows above it.

    A row is known by a number or a value that its column has again, below a line of names as full as itself.
    """
    record = head[place]
    fullness = max(len(record.filled), 2)
    if not any(len(above.filled) >= fullness and not above.has_number for above in head[:place]):
        return True
    return not record.has_number and not any(
        cell.strip() and cell == other_cell
        for other in head
        if other.cells != record.cells and not repeats(record.cells, other)
        for cell, other_cell in zip(record.cells, other.cells, strict=False)
    )


def _names_near(place: int, head: list[GridRow], usual: int) -> int:
    """A record with a number may be a row below a short header, or a line such as "Account,123" above it."""
    for below in range(place + 1, len(head)):
        record = head[below]
        is_apart = record.line > head[below - 1].line + 1 or record.width > head[below - 1].width
        if is_apart and len(record.filled) >= usual and names_numbers(record, head[below + 1 :]):
            return below
    is_row = all(is_number(head[place].cell(index)) for index in numeric_columns(head[place + 1 :]))
    above = head[place - 1]
    is_short = place and above.line + 1 == head[place].line and len(above.filled) > 1
    return place - 1 if is_row and is_short and not above.has_number else place


def _heads_rows(place: int, head: list[GridRow], later: GridRow) -> bool:
    """Whether it is an earlier form of the header `later`, and not a title that shares a word with it."""
    record = head[place]
    if len(record.filled) > 1:
        return repeats(later.cells, record)
    return bool(matching(record.cell(0), later.cells)) and head[place + 1].line == record.line + 1


def _starts_table(place: int, head: list[GridRow], later: int, wanted: Sequence[str]) -> bool:
    """Whether it has rows below it, however wide those after them are. A title's lines start with words."""
    record, rows = head[place], head[place + 1 : later]
    if len(record.filled) < 2 or record.has_number or len(rows) < 3:
        return False
    has_rows = all(row.width == record.width and re.search(r"\d", row.cell(0)) for row in rows[:3])
    return has_rows and _found(wanted, record.cells) >= _found(wanted, head[later].cells)


def _extent(place: int, head: list[GridRow], wanted: Sequence[str]) -> tuple[int, int]:
    """A header has two rows when the upper names groups of columns."""
    record, below = head[place], head[place + 2 :]
    if place and _has_groups(head[place - 1], record) and _stacked(head[place - 1], record) != record.cells:
        return place - 1, place + 1
    if below and _has_groups(record, lower := head[place + 1]):
        # A title over both rows leaves the lower cell empty or, if the two are merged, the same.
        has_tall_title = any(
            (lower.cell(n) == record.cell(n) or (not lower.cell(n) and all(row.cell(n) for row in below)))
            for n in range(record.width)
            if record.cell(n)
        )
        has_wanted = _found(wanted, _stacked(record, lower)) > _found(wanted, record.cells)
        if has_wanted or names_numbers(lower, below) or (has_tall_title and not lower.has_number):
            return place, place + 2
    return place, place + 1


def _has_groups(upper: GridRow, lower: GridRow) -> bool:
    return (
        upper.line + 1 == lower.line
        and len(upper.filled) > 1
        and not upper.has_number
        and any(
            upper.cell(n) and not upper.cell(n + 1) and lower.cell(n) and lower.cell(n + 1)
            for n in range(upper.width)
        )
    )


def _stacked(upper: GridRow, lower: GridRow) -> list[str]:
    """A column goes by its lower title, after its group's where that alone would be ambiguous."""
    titles, group, uses = [], "", Counter(lower.filled)
    for index in range(max(len(upper.cells), len(lower.cells))):
        group, title = upper.cell(index) or group, lower.cell(index)
        titles.append(f"{group} {title}" if uses[title] > 1 else title or upper.cell(index))
    return titles
