"""Tells a cell of several lines from rows that two stray quotes have joined. Both are valid CSV."""

import re
from enum import Enum, auto

from reame.files.grid import GridRow

# Prose seldom has a row's separators on so many lines.
_SURE_LINES = 3
_INCHES = re.compile(r' \d\d?"\s*$')
_DITTO = '"'


class Verdict(Enum):
    CELL = auto()
    ROWS = auto()
    UNCLEAR = auto()


def judge(lines: list[str], cells: list[str], separator: str, width: int) -> Verdict:
    """`lines` were read as the one record `cells`, below a record of `width` cells."""
    first, *later = [line.rstrip("\r\n").split(separator) for line in lines if line.strip()] or [[""]]
    # A program that writes CSV doubles the quotes in a cell, and may end its rows unlike its cells' lines.
    has_own_ending = lines[-1].endswith("\r\n") and not lines[0].endswith("\r\n")
    is_written = has_own_ending or any('""' in line for line in (lines[0], lines[-1]))
    widths = {width, len(cells)} - {0, 1}
    if not later or is_written:
        return Verdict.CELL
    if not widths:
        return _judge_lone_column([line.strip() for line in lines])
    if first[0].startswith('"') or not re.search(r"\d", first[0]):
        has_keys = False
        alike = [row for row in later if len(row) in widths and not _is_prose(row, first)]
    else:
        has_keys = True
        alike = [row for row in later if len(row) > 1 and _shape(row[0]) == _shape(first[0])]
        if separator == "," and "".join(first[1:2]).startswith('"'):  # A line of the cell may be "12,50".
            alike = [row for row in alike if not re.match(r"\d{2,3}\b", row[1])]
    if not any(len(row) in widths for row in alike):
        return Verdict.CELL
    if 2 * len(alike) < len(later):
        return Verdict.UNCLEAR if has_keys else Verdict.CELL
    has_dittos = _DITTO in first and _DITTO in later[-1]
    is_sure = has_keys or has_dittos or len(alike) >= _SURE_LINES or (separator == "\t" and alike == later)
    return Verdict.ROWS if is_sure else Verdict.UNCLEAR


def _judge_lone_column(lines: list[str]) -> Verdict:
    """Every line could be a row, so only the quotes tell. An empty line is a paragraph's end."""
    has_dittos = lines[0] == lines[-1] == _DITTO
    if not has_dittos and not _INCHES.search(lines[-1]):
        return Verdict.CELL
    is_sure = all(lines) and (set(lines) == {_DITTO} if has_dittos else len(lines) > _SURE_LINES)
    return Verdict.ROWS if is_sure else Verdict.UNCLEAR


def read_alone(number: int, line: str, separator: str) -> GridRow:
    """Cells that are well quoted stay so. Other quotes are text, as in `"Urgent" she said` or `27"`."""
    mark = re.escape(separator)
    cell = rf'(?: *"((?:[^"]|"")*)" *|([^{mark}]*)){mark}'
    parts = line.rstrip("\r\n").split(separator)
    if _DITTO in parts and line.count('"') == parts.count(_DITTO):
        return GridRow(number, parts, doubt="It has a ditto mark, which stays as it is.")
    found = re.findall(cell, line.rstrip("\r\n") + separator)
    cells = [quoted.replace('""', '"') or bare for quoted, bare in found]
    if any(bare.lstrip().startswith('"') and bare.count('"') % 2 for _, bare in found):
        return GridRow(number, cells, "A quote in this row is not closed, or not doubled.")
    return GridRow(number, cells)


def _shape(key: str) -> str:
    """Equal for "P-9" and "P-10"."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", key))


def _is_prose(row: list[str], first: list[str]) -> bool:
    """In prose a space follows a comma. In a file that is written so, it precedes the opening quote too."""
    is_spaced = any(cell.startswith(' "') for cell in first)
    return not is_spaced and any(cell.startswith(" ") for cell in row[1:])
