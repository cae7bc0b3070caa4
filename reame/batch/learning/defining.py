"""What a task is to learn, from the command's flags, the task as it is, and the file's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from reame.batch.learning.columns import column_for, marked_fields
from reame.batch.learning.rows import Head
from reame.batch.template import Template
from reame.errors import ConfigError
from reame.files.inputs import Input
from reame.files.rows import Json, listed, matching
from reame.tasks.definition import Definition, DefinitionKeywords

PROMPT = "prompt"
"""Where a task's metadata has the prompt by which its texts are made from rows."""


@dataclass(frozen=True, kw_only=True)
class TaskFlags:
    learn: Sequence[str] = ()
    prompt: str | None = None
    schema: Json | None = None
    labels: Sequence[str] = ()
    precision: float | None = None
    system: str | None = None


@dataclass(frozen=True)
class Defined:
    template: Template
    fields: tuple[str, ...]
    changes: DefinitionKeywords
    """To be made once the input has been found sound."""
    unproven: list[str]
    """The new fields that only --learn names, and that may thus be slips of the pen."""

    def check_columns(self, columns: Sequence[str]) -> None:
        if unknown := [name for name in self.unproven if not column_for(name, columns)]:
            raise ConfigError(
                f"There is no column {unknown[0]!r} to learn. The columns are: {listed(columns)}. "
                "To start a new one, add it to the sheet, empty."
            )


def define(known: Definition, flags: TaskFlags, source: Input, *, guesses_fields: bool = False) -> Defined:
    """With `guesses_fields`, a task that has none yet learns every column that is not in its prompt."""
    prompt = known.metadata.get(PROMPT) if flags.prompt is None else flags.prompt
    template = Template(prompt) if isinstance(prompt, str) else _default_template(Head.of(source, ["text"]))
    learn = flags.learn
    if guesses_fields and not (learn or flags.schema or known.fields):
        learn = _other_columns(Head.of(source, template.columns), template)
    changes = DefinitionKeywords(
        schema=flags.schema,
        fields=learn or None,
        precision=flags.precision,
        instruction=flags.system,
        metadata=known.metadata | {PROMPT: template.text},
    )
    fields = known.changed(changes).fields
    if not fields:
        raise ConfigError("Say which column to learn, as in '--learn category'.")
    if shown := [name for name in fields if matching(name, template.columns)]:
        raise ConfigError(f"The prompt shows {shown[0]!r} to the model, so it cannot be learned too.")
    if flags.labels:
        if len(fields) > 1:
            raise ConfigError(
                f"--labels is for one column. For {listed(fields)}, list the labels in --schema."
            )
        changes["schema"] = {"type": "object", "properties": {fields[0]: {"enum": list(flags.labels)}}}
    declared = known.changed({"schema": changes["schema"]}).fields
    return Defined(template, fields, changes, [name for name in fields if name not in declared])


def _default_template(head: Head) -> Template:
    if column_for("text", head.columns) or head.lists_documents:
        return Template("{text}")
    if not (lengths := {name: len(str(value)) for row in head.rows for name, value in row.items()}):
        raise ConfigError("The input has no rows.")
    wordiest = max(lengths, key=lengths.__getitem__)
    raise ConfigError(
        f'Say which columns hold the text, as in --prompt "{{{wordiest[:60]}}}". '
        f"The columns are: {listed(lengths)}."
    )


def _other_columns(head: Head, template: Template) -> list[str]:
    used = [*template.columns, *["file"] * head.lists_documents]
    columns = head.columns
    return marked_fields(columns) or [name for name in columns if not matching(name, used)]
