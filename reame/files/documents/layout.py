"""Puts the pieces of a page's text in the order in which a person reads them.

Pieces at one height form a row, which keeps a table's cells together. Columns of prose are read one by one.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

# A line of prose has at least so many words or, in a script without spaces, characters.
_PROSE_WORDS, _PROSE_CHARACTERS = 4, 25
_LEAST_COLUMN_LINES = 3
_MOST_GUTTERS = 8
_LONGEST_CELL = 500


class Doubt(NamedTuple):
    """Stands for a part of a document that was not read."""

    why: str


class Run(NamedTuple):
    """Text on one line with no wide gap in it. `top` and `bottom` grow down the page."""

    text: str
    left: float
    right: float
    top: float
    bottom: float
    order: int = 0
    """Its place in the order in which the page was drawn."""

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def is_prose(self) -> bool:
        return self.text.count(" ") + 1 >= _PROSE_WORDS or len(self.text) >= _PROSE_CHARACTERS


Line = list[Run]


def text_of(runs: Sequence[Run]) -> str:
    text, before = [], None
    for line in _reading_order(_lines(runs)):
        if before and _gap(before, line) > 1:
            text.append("")
        # After a space alone, the cells "2" and "150.00" would read as one number.
        text.append(re.sub(r"(?<!\d)\t|\t(?!\d{3}\b)", " ", "\t".join(run.text for run in line)))
        before = line
    return "\n".join(text)


def table_row(cells: Sequence[str]) -> str:
    """For formats that know their tables. One that only lays out the page gives its cells as blocks."""
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) < 2 or any("\t" in cell or len(cell) > _LONGEST_CELL for cell in cells):
        return "\n".join(filled)
    return "\t".join(" ".join(cell.split()) for cell in cells).rstrip()


def _lines(runs: Sequence[Run]) -> list[Line]:
    lines: list[Line] = []
    for run in sorted(runs, key=lambda run: run.top + run.bottom):
        # The first run stands for its line, or slanting text would chain several lines into one.
        first = lines[-1][0] if lines else None
        shared = min(first.bottom, run.bottom) - max(first.top, run.top) if first else 0
        if first and shared > 0.5 * min(first.height, run.height):
            lines[-1].append(run)
        else:
            lines.append([run])
    return [sorted(line, key=lambda run: run.left) for line in lines]


def _gap(upper: Line, lower: Line) -> float:
    """The space between two lines, in lines."""
    space = min(run.top for run in lower) - max(run.bottom for run in upper)
    return space / (lower[0].height or 1)


def _reading_order(lines: list[Line]) -> Iterator[Line]:
    found = [(span, edge) for edge in _gutters(lines) for span in _spans_beside(lines, edge)]
    if not found:
        yield from lines
        return
    (start, end), edge = min(found, key=lambda each: (each[0][0] - each[0][1], each[1]))  # The longest.
    for part in (lines[:start], *map(_lines, _sides(lines[start:end], edge)), lines[end:]):
        yield from _reading_order(part)


def _gutters(lines: list[Line]) -> list[float]:
    """Where a column may begin: just left of where several lines of prose do."""
    starts = Counter(round(run.left / 4) for line in lines for run in line if run.is_prose)
    return [4 * start - 3 for start, count in starts.most_common(_MOST_GUTTERS) if count > 1]


def _spans_beside(lines: list[Line], edge: float) -> Iterator[tuple[int, int]]:
    """The stretches of lines that the gutter at `edge` parts into two columns of prose."""
    start = 0
    for end in range(len(lines) + 1):
        is_crossed = end == len(lines) or any(run.left < edge < run.right for run in lines[end])
        if is_crossed or (end > start and _gap(lines[end - 1], lines[end]) > 2):
            first, last = start, end
            while first < last and _is_table_row(lines[first]):
                first += 1
            while first < last and _is_table_row(lines[last - 1]):
                last -= 1
            if _are_columns(lines[first:last], edge):
                yield first, last
            start = end + is_crossed


def _is_table_row(line: Line) -> bool:
    return len(line) > 1 and 2 * sum(run.is_prose for run in line) < len(line)


def _sides(lines: list[Line], edge: float) -> tuple[list[Run], list[Run]]:
    runs = [run for line in lines for run in line]
    return [run for run in runs if run.left < edge], [run for run in runs if run.left >= edge]


def _are_columns(lines: list[Line], edge: float) -> bool:
    """A table with long cells is drawn row by row, and its sentences do not run on from line to line."""
    sides = _sides(lines, edge)
    if any(len(side) < _LEAST_COLUMN_LINES or mean(run.is_prose for run in side) < 0.6 for side in sides):
        return False
    drawn = sorted([*sides[0], *sides[1]], key=lambda run: run.order)
    crossings = sum((one.left < edge) != (other.left < edge) for one, other in pairwise(drawn))
    runs_on = all(mean(run.text[0].islower() for run in side) >= 0.5 for side in sides)
    return crossings <= 3 + len(lines) / 10 or (runs_on and crossings > len(lines))
