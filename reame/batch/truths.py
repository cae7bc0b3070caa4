"""The right answers that `--expect` names: columns of the input, or a table of them for a folder."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from reame.batch.arguments import Arguments
from reame.batch.question import Question, as_text
from reame.decide.checking.shapes import Shape
from reame.errors import ConfigError
from reame.files.inputs import Input
from reame.files.rows import Json, Row, column_key, listed, matching

_FILE = "file"
_MOST_SHOWN = 5


class Truths:
    def __init__(self, question: Question, columns: Sequence[str]) -> None:
        self._shape = Shape.of(question.schema or {})
        self.fields: dict[str, str] = {}
        """The column that checks each field."""
        for column in columns:
            if matching(column, question.template.columns):
                raise ConfigError(
                    f"The prompt shows {column!r} to the model, so --expect would prove nothing."
                )
            field = _checked_by(column, question.fields)
            if self.fields.setdefault(field, column) != column:
                raise ConfigError(f"--expect has both {self.fields[field]!r} and {column!r} for one answer.")

    @property
    def columns(self) -> list[str]:
        """Those that the input must have."""
        return list(self.fields.values())

    def of(self, row: Row) -> dict[str, str]:
        """By field."""
        return self._read(row.fields)

    def warnings(self) -> Iterator[str]:
        """Once every row has been read."""
        return iter(())

    def _read(self, cells: Json) -> dict[str, str]:
        """A blank says nothing. Only beside another truth, and where the field may be null, it means that."""
        found = {
            field: as_text(cells[known[0]])
            for field, column in self.fields.items()
            if (known := matching(column, cells))
        }
        if not any(found.values()):
            return {}
        return {field: text for field, text in found.items() if text or self._shape.field(field).is_nullable}


class TruthsOfFiles(Truths):
    """A file is named by its path in the folder, with or without its suffix."""

    def __init__(
        self, question: Question, path: Path, columns: Sequence[str], note: Callable[[str], None]
    ) -> None:
        self._path = path
        self._table: dict[str, Json] = {}
        for number, row in enumerate(Input(path, [_FILE, *columns], note=note).rows(), start=1):
            if row.error:
                raise ConfigError(f"{path}, row {number}: {row.error}")
            cells = dict(row.fields)
            name = as_text(next((cells.pop(each) for each in matching(_FILE, cells)), ""))
            if name and self._table.setdefault(str(PurePosixPath(name.replace("\\", "/"))), cells) != cells:
                raise ConfigError(f"{path} has two rows for {name!r}, and they differ.")
        self._unused = dict.fromkeys(self._table)
        offered = list(dict.fromkeys(column for cells in self._table.values() for column in cells))
        named = [column for column in offered if matching(column, question.fields)]
        if not (columns := columns or named or offered * (len(offered) == 1)):
            raise ConfigError(
                f"{path} has no column for {listed(question.fields)}. Name one so, or add --expect COLUMN."
            )
        super().__init__(question, columns)

    @property
    def columns(self) -> list[str]:
        return []

    def of(self, row: Row) -> dict[str, str]:
        file = PurePosixPath(row.fields[_FILE])
        for name in (str(file), str(file.with_suffix(""))):
            if name in self._table:
                self._unused.pop(name, None)
                return self._read(self._table[name])
        return {}

    def warnings(self) -> Iterator[str]:
        if unused := list(self._unused):
            shown = listed(unused[:_MOST_SHOWN])
            yield f"{self._path} names files that the folder lacks ({len(unused):,}): {shown}."


def truths_for(question: Question, arguments: Arguments, note: Callable[[str], None]) -> Truths:
    if (table := arguments.truths) is None:
        return Truths(question, arguments.expect)
    if not arguments.input([], lambda _: None).holds_documents:
        raise ConfigError("A file of right answers is for a folder. For a table, --expect names its columns.")
    return TruthsOfFiles(question, table, arguments.expect, note)


def _checked_by(column: str, fields: Sequence[str]) -> str:
    alike = [name for name in fields if column_key(name) in column_key(column)]
    if len(candidates := matching(column, fields) or alike or fields) > 1:
        raise ConfigError(f"Name each column of --expect after the field that it checks: {listed(fields)}.")
    return candidates[0]
