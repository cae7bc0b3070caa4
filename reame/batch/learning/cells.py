"""Reads a row's learned columns, and tells what a person has said from what Reame has guessed."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from reame.batch.learning.columns import Marks, column_for, our_column
from reame.config.text import with_line_feeds
from reame.decide.checking import dates, numbers
from reame.files.outputs.cells import cell_text
from reame.files.rows import Json, listed, parse_json

_SOURCES = ("given", "learned", "model", "teacher")
# A spreadsheet writes its check boxes in the language of its user.
_YES = {"x", "y", "yes", "ok", "okay", "1", "true", "checked", "done", "✓", "✔", "☑", "✅"}
_YES |= {"ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai", "vero", "verdadero", "verdadeiro", "waar"}
_NO = {"", "n", "no", "0", "false", "-", "☐", "nein", "non", "falsch", "faux", "falso", "onwaar"}
_EXPONENT = re.compile(r"-?\d([.,]\d+)?e[+-]\d+")
_CURRENCY = re.compile(r"^[$¢-¥\u20a0-\u20bf] ?| ?[$¢-¥\u20a0-\u20bf]$")


class Standing(IntEnum):
    """Where two cells speak of one text, the later of these counts."""

    TEACHER = auto()
    REPEATED = auto()
    """A person's value that an output only repeats. The task may know a newer one."""
    TYPED = auto()
    CHECKED = auto()
    """Corrected in an output, or confirmed there."""


@dataclass(frozen=True)
class Cell:
    value: Any
    """None for a blank."""
    standing: Standing
    replaces: "Cell | None" = None
    """A person's earlier value, which this one corrects or confirms."""

    @property
    def is_idle(self) -> bool:
        """A blank that may just be waiting for its answer."""
        return self.value is None and self.standing is Standing.TYPED


class CellReader:
    """For the rows of one file."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._places: dict[tuple[str, ...], dict[str, tuple[str, Marks]]] = {}
        """By a row's columns, which vary in JSON Lines."""
        self.marks: dict[str, Marks] = {}
        """Of the fields that Reame has written to this file."""
        self.guesses = 0
        self._missing: dict[str, None] = {}
        self._strange: dict[str, None] = {}

    def is_ours(self, row: Json) -> bool:
        """Whether the file is one that Reame wrote, as far as the rows up to this one show."""
        for field, (_, marks) in self._find(row).items():
            if marks.as_written in row or _word(row.get(marks.source)) in _SOURCES:
                self.marks[field] = marks
        return bool(self.marks)

    def cells(self, row: Json) -> dict[str, Cell]:
        """Reame's guesses are left out, unless the row is marked as checked."""
        is_checked = self.is_ours(row) and self._is_checked(row)
        places, cells = self._find(row), {}
        written = [field for field in places if field in self.marks and _is_written(row, self.marks[field])]
        for field, (column, marks) in places.items():
            value = value_of(row[column])
            if field in written:
                cell = self._written_cell(value, row, marks, is_checked)
            else:
                # Beside Reame's own values, a blank is one that it could not fill.
                is_said = value is not None or is_checked or not written
                cell = Cell(value, Standing.CHECKED if is_checked else Standing.TYPED) if is_said else None
            if cell:
                cells[field] = cell
        return cells

    def notes(self) -> list[str]:
        missing = (
            f"The column {listed(self._missing)} is gone, so a correction cannot be told from a guess. "
            "Only the rows that are marked as checked count as corrected."
        )
        strange = (
            f"A row is marked as checked with 'x' or 'yes', and not with {listed([*self._strange][:5])}."
        )
        return [missing] * bool(self._missing) + [strange] * bool(self._strange)

    def _written_cell(self, value: Any, row: Json, marks: Marks, is_checked: bool) -> Cell | None:
        source = _word(row.get(marks.source))
        if marks.source not in row and is_same(row.get(marks.confidence), 1):
            source = "given"
        before = value_of(row[marks.as_written]) if marks.as_written in row else value
        if is_checked or not is_same(value, before):
            return Cell(value, Standing.CHECKED, Cell(before, Standing.TYPED) if source == "given" else None)
        if source == "given":
            return Cell(value, Standing.REPEATED if marks.as_written in row else Standing.TYPED)
        if source == "teacher":
            return Cell(value, Standing.TEACHER)
        if marks.as_written not in row:
            self._missing[marks.as_written] = None
        self.guesses += 1
        return None

    def _is_checked(self, row: Json) -> bool:
        mark = _word(row.get(our_column("checked", row) or "")).rstrip("\ufe0f")
        if mark not in _YES and mark not in _NO:
            self._strange[mark] = None
        return mark in _YES

    def _find(self, row: Collection[str]) -> dict[str, tuple[str, Marks]]:
        if (columns := tuple(row)) not in self._places:
            self._places = {} if len(self._places) > 100 else self._places
            found = {field: column_for(field, columns) for field in self._fields}
            self._places[columns] = {
                field: (column, Marks.among(field, columns)) for field, column in found.items() if column
            }
        return self._places[columns]


def value_of(cell: Any) -> Any:
    """In a table, a list or an object is written as JSON."""
    if not isinstance(cell, str):
        return cell
    if (text := with_line_feeds(cell).strip()).startswith(('["', "[{", "[]", '{"')):
        with suppress(ValueError, RecursionError):
            return parse_json(text)
    return text or None


def is_same(one: Any, other: Any) -> bool:
    """But for what a spreadsheet does to a number, a date or a truth value."""
    first, second = (" ".join(unicodedata.normalize("NFC", cell_text(each)).split()) for each in (one, other))
    if first == second or (first.lower() == second.lower() and first.lower() in ("true", "false")):
        return True
    first, second = _CURRENCY.sub("", first.lower()), _CURRENCY.sub("", second.lower())
    if any(map(_EXPONENT.fullmatch, (first, second))):
        with suppress(ValueError):  # A spreadsheet shows only the first digits of a long number.
            return math.isclose(float(first.replace(",", ".")), float(second.replace(",", ".")), rel_tol=5e-3)
    return any(kind.readings(first) & kind.readings(second) for kind in (numbers, dates))


def _is_written(row: Json, marks: Marks) -> bool:
    return any(_word(row.get(column)) for column in marks)


def _word(cell: Any) -> str:
    return cell_text(cell).strip().lower()
