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
    str | None, typer.Option(metavar="A,B,C", help="Answer with the likeliest of these, and its confidence.")
]


def read_sampling(
    *, best_of: int | None, schema: Path | None, labels: str | None, **numbers: float | None
) -> dict[str, Any]:
    """The engine's options. A bad flag is refused now, and not after a download or in every request."""
    from reame.request.options import Options

    options: dict[str, Any] = numbers | {"conclave": best_of}
    if schema is not None:
        options["schema"] = read_schema(schema)
    if labels is not None:
        options["labels"] = _split(labels)
    try:
        Options.parse(options)
    except RequestError as error:
        raise ConfigError(str(error).replace("conclave", "--best-of")) from None
    return options


def _split(labels: str) -> list[str]:
    """As a line of CSV, so that a label in quotes may hold a comma."""
    terminal.check_text(labels, "--labels")
    lines = csv.reader(labels.splitlines(), skipinitialspace=True)
    found = [label.strip() for line in lines for label in line if label.strip()]
    if len(found) < 2:
        raise ConfigError("--labels takes two or more, with commas between them: --labels billing,bug,other.")
    return found
