"""Files of examples: those that are taught, and those that a task is exported to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reame.batch.learning.columns import column_for
from reame.batch.learning.keeping import KeptTask
from reame.batch.learning.layout import TaskLayout, given
from reame.batch.learning.lessons import FilledRow
from reame.batch.learning.rows import RowReader
from reame.batch.template import Template
from reame.errors import ConfigError
from reame.files.inputs import Input
from reame.files.outputs import OutputFile
from reame.files.rows import listed, unused_name


@dataclass
class ExampleFile:
    filled: list[FilledRow] = field(default_factory=list)
    blank: list[FilledRow] = field(default_factory=list)
    """The rows in which no learned column is filled."""
    errors: list[str] = field(default_factory=list)
    guesses: int = 0
    columns: dict[str, None] = field(default_factory=dict)


def read_examples(
    source: Input, template: Template, fields: Sequence[str], documents: Path | None
) -> ExampleFile:
    reader, found = RowReader(source, template, fields, documents=documents), ExampleFile()
    if reader.source.holds_documents:
        raise ConfigError(f"{source.path} is no table. For documents, list them in a table's column 'file'.")
    for number, row in enumerate(reader.rows(only_examples=True), start=1):
        found.columns |= dict.fromkeys(row.fields)
        name = row.file or f"Row {number} of {source.path.name}"
        is_ours = bool(reader.cells.marks)
        if row.error and (row.is_filled or not (is_ours or row.cells)):
            found.errors.append(f"{name}: {row.error}")
        elif row.prompt and (row.is_filled or not is_ours):  # An output's blank rows have yet to be filled.
            example = FilledRow(name, row.prompt, row.cells, reader.tags + row.sources)
            (found.filled if row.is_filled else found.blank).append(example)
    if not any(column_for(name, found.columns) for name in fields):
        raise ConfigError(
            f"{source.path} has no column {' or '.join(map(repr, fields))}. "
            + (f"Its columns are: {listed(found.columns)}." if found.columns else "It has no rows.")
        )
    found.guesses = reader.cells.guesses
    return found


def export(task: KeptTask, file: OutputFile) -> int:
    """In the form of an output, so that it can be edited and taught. Says how many examples there are."""
    fields, examples = task.definition().fields, task.examples()
    key, text = (unused_name(name, fields) for name in ("example", "text"))
    layout = TaskLayout(fields, [key, text])
    file.check_room(len(examples))
    with file.writing([column for column in layout.columns if column != layout.error]) as write:
        for example in examples:
            answers = {
                name: given(value, by_teacher=name in example.by_teacher)
                for name, value in example.values.items()
            }
            write(layout.filled({key: example.id, text: example.text}, answers))
    return len(examples)
