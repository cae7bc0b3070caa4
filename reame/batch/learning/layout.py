"""The columns of an output, and what goes in them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from reame.answer import FieldAnswer
from reame.batch.learning.columns import Marks, column_for, our_column
from reame.batch.results import Result
from reame.files.inputs.delimited import Dialect
from reame.files.outputs import Style
from reame.files.rows import Json, unused_name

# A confidence of 1 is kept for what a person has said.
_SUREST_GUESS = 0.9999


def given(value: Any, *, by_teacher: bool = False) -> FieldAnswer:
    if by_teacher:
        return FieldAnswer(value=value, confidence=None, source="teacher", span=None, sure=True)
    return FieldAnswer(value=value, confidence=1, source="given", span=None, sure=True)


class TaskLayout:
    """The input's columns stay where they are. An input that was an output gets no column twice."""

    def __init__(
        self,
        fields: Sequence[str],
        own_columns: Iterable[str],
        marks: Mapping[str, Marks] | None = None,
        folder: Path | None = None,
    ) -> None:
        own, marks = list(own_columns), marks or {}
        self.places = {name: column_for(name, own) or name for name in fields}
        taken = [*own, *self.places.values()]
        self._marks = {name: marks.get(name) or Marks.unused(name, taken) for name in fields}
        self._checked, self.error, folder_column = (
            (our_column(name, own) if marks else None) or unused_name(name, taken)
            for name in ("checked", "error", "folder")
        )
        self._fixed: Json = {self._checked: None} | ({folder_column: str(folder)} if folder else {})
        described = [column for each in self._marks.values() for column in (each.confidence, each.source)]
        copies = [each.as_written for each in self._marks.values()]
        self.columns = list(dict.fromkeys([*taken, *described, *self._fixed, self.error, *copies]))
        self._own = own

    def style(self, dialect: Dialect | None) -> Style:
        typed = [*self._own, *self.places.values(), *(each.as_written for each in self._marks.values())]
        return Style(dialect or Dialect(), text_columns=typed if dialect else ())

    def record(self, result: Result) -> Json:
        """A result's `added` has the cells that `filled` gave."""
        cells = result.added["cells"] | ({self.error: result.error} if result.error else {})
        return {name: cells[name] for name in self.columns if name in cells}

    def filled(self, row: Json, answers: Mapping[str, FieldAnswer]) -> Json:
        cells = {name: cell for name, cell in row.items() if name != self.error}
        for name, marks in self._marks.items():
            found = answers.get(name)
            if found is None or found.problem:
                cells |= dict.fromkeys([self.places[name], *marks])
            else:
                cells[self.places[name]] = found.value
                cells |= zip(marks, [_confidence(found), found.source, found.value], strict=True)
        return cells | self._fixed


def _confidence(found: FieldAnswer) -> float | None:
    if found.confidence is None or found.source == "given":
        return found.confidence and 1
    return min(round(found.confidence, 4), _SUREST_GUESS)
