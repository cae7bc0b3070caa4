"""A file's rows as a task sees them: a text, and the values that were filled in for it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice, product
from pathlib import Path

from reame.batch.learning.cells import Cell, CellReader
from reame.batch.learning.columns import column_for, our_column
from reame.batch.plan import RowRequest
from reame.batch.question import Question, as_text
from reame.batch.template import Template
from reame.batch.truths import Truths
from reame.errors import ConfigError, RequestError
from reame.files.documents import DocumentReader
from reame.files.folders import path_tags, tags_within
from reame.files.inputs import Input
from reame.files.outputs.cells import unescaped
from reame.files.rows import Json, Row, matching
from reame.tasks.examples import read_task_text

_PEEKED_ROWS = 20
_EXAMPLE_ID = re.compile(r"ex_[0-9a-f]{24}")
_OF_DOCUMENTS = ("file", "text")


@dataclass(frozen=True)
class TaskRow(RowRequest):
    prompt: str = ""
    """The text that the task answers, or learns from."""
    cells: dict[str, Cell] = field(default_factory=dict)

    @property
    def is_filled(self) -> bool:
        return any(not cell.is_idle for cell in self.cells.values())


@dataclass(frozen=True)
class Head:
    """What a file's first rows show."""

    rows: list[Json]

    @staticmethod
    def of(source: Input, wanted: Sequence[str] = ()) -> "Head":
        """`wanted` picks the sheet and the header, if the file has those columns."""
        if replace(source, wanted=wanted).holds_documents:
            return Head([dict.fromkeys(_OF_DOCUMENTS, "")])
        with suppress(ConfigError):
            return Head(_peek(source, wanted))
        return Head(_peek(source, ()))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))

    @property
    def exported_text(self) -> str | None:
        """The column that has the whole text of each example, if `reame task export` wrote the file."""
        ids = our_column("example", self.columns) or ""
        is_export = any(_EXAMPLE_ID.fullmatch(str(row.get(ids))) for row in self.rows)
        return our_column("text", self.columns) if is_export else None

    @property
    def lists_documents(self) -> bool:
        return bool(column_for("file", self.columns)) and not column_for("text", self.columns)


class RowReader:
    def __init__(
        self,
        source: Input,
        template: Template,
        fields: Sequence[str],
        *,
        truths: Truths | None = None,
        documents: Path | None = None,
    ) -> None:
        """`documents` is where a table's `file` column is looked for, before the table's own folder."""
        head = Head.of(source, template.columns)
        if whole := head.exported_text:
            template = Template(f"{{{whole}}}")
        self._opens_files = head.lists_documents and bool(matching("text", template.columns))
        self._question = Question(template=template, defaults={})
        self._truths = truths or Truths(self._question, ())
        wanted = [
            "file" if self._opens_files and matching(name, ["text"]) else name
            for name in [*template.columns, *self._truths.columns]
        ]
        wanted += [name for name in fields if column_for(name, head.columns)]
        self.source = replace(source, wanted=list(dict.fromkeys(wanted)))
        self.cells = CellReader(fields)
        self.tags = tuple(path_tags(source.path))
        self._documents = documents
        self._by_stem = cache(_names_by_stem)

    @cached_property
    def folder(self) -> Path | None:
        """Where the documents are, if the input is no table."""
        path = self.source.path.absolute()
        return None if not self.source.holds_documents else path if path.is_dir() else path.parent

    def rows(self, *, only_examples: bool = False) -> Iterator[TaskRow]:
        """With `only_examples`, a row that has nothing but guesses gets no text."""
        with closing(DocumentReader(self.source.encoding, self.source.note)) as documents:
            for row in self.source.rows():
                if self.source.dialect and self.cells.is_ours(row.fields):
                    row = replace(row, fields={name: unescaped(cell) for name, cell in row.fields.items()})
                entry = TaskRow(row.fields, doubt=row.doubt, cells=self.cells.cells(row.fields))
                if entry.cells or row.error or not only_examples:
                    entry = self._with_text(entry, row, documents)
                yield entry
        for note in self.cells.notes():
            self.source.note(note)

    def _with_text(self, entry: TaskRow, row: Row, documents: DocumentReader) -> TaskRow:
        try:
            if folder := self.folder:
                entry = replace(
                    entry, file=row.fields["file"], sources=tags_within(folder, row.fields["file"])
                )
            elif self._opens_files and not row.error:
                entry = replace(entry, file=as_text(row.fields.get(column_for("file", row.fields) or "")))
                folder, file = self._find(entry.file, row)
                document = documents.read(folder / file)
                row = replace(row, content={"text": document.text})
                sources = (*tags_within(folder, file), *path_tags(folder))
                entry = replace(entry, doubt=row.doubt or document.doubt, sources=sources)
            prompt = read_task_text(self._question.prompt(row), "The row's text")
        except RequestError as error:
            return replace(entry, error=str(error))
        return replace(entry, prompt=prompt, expected=self._truths.of(row))

    def _find(self, file: str, row: Row) -> tuple[Path, str]:
        """An output names its folder. Another folder's file of that name would be another document."""
        if not file:
            raise RequestError("The row has nothing in 'file'.")
        named = self.cells.marks and as_text(row.fields.get(our_column("folder", row.fields) or ""))
        folders = [Path(named)] if named else [*filter(None, [self._documents, self.source.path.parent])]
        for folder, spelling in product(folders, [file, file.replace("\\", "/")]):
            if os.path.isfile(folder / spelling):  # noqa: PTH113 (Path.is_file raises for a name out of reach)
                return folder, spelling
            if len(alike := self._by_stem((folder / spelling).parent).get(Path(spelling).name, [])) == 1:
                return folder, str(Path(spelling).with_name(alike[0]))
        hint = " If it has moved, change the column 'folder'." * bool(named)
        raise RequestError(f"There is no such file in {' or '.join(map(str, dict.fromkeys(folders)))}.{hint}")


def _names_by_stem(folder: Path) -> dict[str, list[str]]:
    """A table may name a file without its suffix."""
    found = defaultdict(list)
    with suppress(OSError, ValueError):
        for path in filter(Path.is_file, folder.iterdir()):
            found[path.stem].append(path.name)
    return found


def _peek(source: Input, wanted: Sequence[str]) -> list[Json]:
    with closing(replace(source, wanted=wanted, note=lambda _: None).rows()) as rows:
        return [row.fields for row in islice(rows, _PEEKED_ROWS)]
