"""`reame read`: an input as the model would be given it."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from reame.cli import terminal
from reame.config.text import check_encoding
from reame.errors import ConfigError

Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        parser=check_encoding,
        help="The encoding of text files, such as windows-1250. By default it is detected.",
    ),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet to read.")]
HeaderLine = Annotated[
    int | None,
    typer.Option(
        "--header", metavar="N", min=1, help="Take line N for the header, and all below it for rows."
    ),
]
INPUT_HELP = "A table (CSV, xlsx, xls, ods, JSON Lines), a document, or a folder of documents."


def read(
    source: Annotated[str, typer.Argument(metavar="INPUT", help=INPUT_HELP)],
    *,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The job's prompt, whose columns pick the sheet and the header."),
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: HeaderLine = None,
) -> None:
    """Print each row or document as Reame reads it, as JSON Lines. It loads no model."""
    from reame.batch.template import Template
    from reame.files.inputs import Input
    from reame.files.outputs.text import json_line
    from reame.files.rows import unused_name

    if not source:
        raise ConfigError("The input's name is empty.")
    wanted = [] if prompt is None else Template(prompt).columns
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    rows = failed = 0
    for row in Input(path, wanted, encoding, sheet, header, note=terminal.note).rows():
        record = row.fields | {name: text for name, text in row.content.items() if name not in row.fields}
        if row.error:
            record[unused_name("error", record)] = row.error
        sys.stdout.buffer.write(json_line(record).encode(errors="backslashreplace"))
        rows, failed = rows + 1, failed + bool(row.error)
    sys.stdout.flush()
    if not rows:
        raise ConfigError("The input has no rows.")
    if failed:
        terminal.note(f"reame: {failed:,} of {rows:,} failed. Each has its reason in 'error'.")
        raise typer.Exit(1)
