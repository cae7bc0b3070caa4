"""The flags that shape an answer, which `run` and `batch` share."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer

from reame.cli import terminal
from reame.cli.schemas import read_schema
from reame.errors import ConfigError, RequestError

System = Annotated[str | None, typer.Option(metavar="TEXT", help="The system message.")]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", help="The most tokens in an answer.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Makes sampling repeatable.")]
BestOf = Annotated[
    int | None, typer.Option(metavar="N", help="Answer N times at once, and give the majority's result.")
]
Schema = Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema that answers must fit.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B,C", help="Answer with the likeliest of these, and its confidence."),
]
Label = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=MEANING", help="A label with a description. May be repeated."),
]


def read_sampling(
    *,
    best_of: int | None,
    schema: Path | None,
    labels: list[str] | None,
    label: list[str] | None,
    **numbers: float | None,
) -> dict[str, Any]:
    """The engine's options. A bad flag is refused now, and not after a download or in every request."""
    from reame.request.options import Options

    options: dict[str, Any] = numbers | {"conclave": best_of}
    if schema is not None:
        options["schema"] = read_schema(schema)
    if labels or label:
        options["labels"] = _read_labels(labels or [], label or [])
    try:
        Options.parse(options)
    except RequestError as error:
        raise ConfigError(str(error).replace("conclave", "--best-of")) from None
    return options


def split_list(values: list[str], flag: str) -> list[str]:
    """Each as a line of CSV, so that an item in quotes may hold a comma."""
    text = "\n".join(values)
    terminal.check_text(text, flag)
    lines = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for line in lines for item in line if item.strip()]


def _read_labels(lists: list[str], described: list[str]) -> list[str] | dict[str, str]:
    names = split_list(lists, "--labels")
    meanings: dict[str, str] = {}
    for each in described:
        terminal.check_text(each, "--label")
        name, _, meaning = map(str.strip, each.partition("="))
        if meanings.setdefault(name, meaning) != meaning:
            raise ConfigError(f"--label describes {name!r} twice.")
    if len({*names, *meanings}) < 2:
        raise ConfigError("--labels takes two or more, with commas between them: --labels billing,bug,other.")
    return dict.fromkeys(names, "") | meanings if meanings else names
