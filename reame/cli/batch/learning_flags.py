"""The flags by which a job learns."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from reame.cli import terminal
from reame.errors import ConfigError

if TYPE_CHECKING:
    from reame.batch.learning.teacher import TeacherFlags

_KEY_VARIABLE = "REAME_TEACHER_KEY"
_TEACHER_SECONDS = 120

Learn = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Learn this column from the rows that have it. May be repeated."),
]
Examples = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="A table of more examples, or an edited output. May be repeated."),
]
TaskName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Keep the examples under this name, and use those kept.")
]
Precision = Annotated[
    float | None,
    typer.Option(metavar="P", help="How often a sure answer must be right: 0.9, or 0.95 for a task."),
]
Teacher = Annotated[
    str | None, typer.Option(metavar="URL", help="Send the rows that are not sure to this OpenAI API.")
]
TeacherModel = Annotated[str | None, typer.Option(metavar="NAME", help="The teacher's model.")]
TeacherKey = Annotated[
    str | None, typer.Option(metavar="KEY", help=f"The teacher's API key. Default: {_KEY_VARIABLE}.")
]
TeacherTimeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        min=0.01,
        max=86_400,
        help=f"How long the teacher may take for a row. Default: {_TEACHER_SECONDS}.",
    ),
]


class Learning(NamedTuple):
    columns: Sequence[str]
    examples: Sequence[Path]
    task: str | None
    precision: float | None


def read(
    learn: list[str] | None,
    examples: list[Path] | None,
    task: str | None,
    precision: float | None,
    sampling: Mapping[str, object],
) -> Learning | None:
    """None for a job that only prompts."""
    for column in learn or ():
        terminal.check_text(column, "--learn")
    if learn or task is not None or (examples and sampling.get("schema")):
        shaping = {name: value for name, value in sampling.items() if name not in ("schema", "labels")}
        shaping["label"] = isinstance(sampling.get("labels"), dict) or None
        refuse_beside_task(shaping, "--learn" if learn else "--task")
        return Learning(learn or (), [path.expanduser() for path in examples or ()], task, precision)
    if examples:
        raise _needs_learning("--examples")
    return None


def read_teacher(
    url: str | None, model: str | None, key: str | None, seconds: float | None, learning: Learning | None
) -> "TeacherFlags | None":
    if url is None:
        given = {"--teacher-model": model, "--teacher-key": key, "--teacher-timeout": seconds}
        if stray := [flag for flag, value in given.items() if value is not None]:
            raise ConfigError(f"{stray[0]} has no effect without --teacher.")
        return None
    if learning is None:
        raise _needs_learning("--teacher")
    from reame.batch.learning.teacher import TeacherFlags

    return TeacherFlags(url, model, key or os.environ.get(_KEY_VARIABLE), seconds or _TEACHER_SECONDS)


def refuse_beside_task(options: Mapping[str, object], flag: str) -> None:
    for name, value in options.items():
        if value is not None and (name, value) != ("temperature", 0):
            stray = "best-of" if name == "conclave" else name.replace("_", "-")
            raise ConfigError(f"--{stray} has no effect with {flag}: a task shapes its own answers.")


def _needs_learning(flag: str) -> ConfigError:
    return ConfigError(f"{flag} has no effect without --learn COLUMN or --task NAME.")
