"""`reame task`. It needs no model, and works beside running servers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reame.cli import terminal
from reame.cli.batch.learning_flags import Learn, Precision
from reame.cli.cache import CacheDirectory
from reame.cli.flags import ConfigFile, parse_flags
from reame.cli.read import Encoding, HeaderLine, Sheet
from reame.cli.sampling import Schema
from reame.cli.schemas import read_schema
from reame.config import load_settings
from reame.config.home import home
from reame.errors import ConfigError

if TYPE_CHECKING:
    from reame.cli.task.finding import Tasks

Name = Annotated[str, typer.Argument(metavar="NAME", help="The task.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Use the tasks of a running Reame.")]
ApiKey = Annotated[str | None, typer.Option(metavar="KEY", help="That server's key. Default: REAME_API_KEY.")]

task = typer.Typer(help="List, teach, export and delete tasks.", no_args_is_help=True, rich_markup_mode=None)


@task.command("list")
def list_tasks(server: Server = None, api_key: ApiKey = None) -> None:
    """List the tasks, with the accuracy of each field at its last fit."""
    from reame.batch.learning.reports import table_row

    if summaries := _open(server, api_key).list():
        terminal.print_table(["NAME", "EXAMPLES", "MODEL-LABELLED", "FIELDS"], [*map(table_row, summaries)])
    else:
        print("There are no tasks. 'reame batch --task NAME --learn COLUMN' makes one.")


@task.command()
def show(name: Name, server: Server = None, api_key: ApiKey = None) -> None:
    """Show a task's fields, the accuracy to expect, and the examples that may be wrong."""
    from reame.batch.learning.reports import summary_lines
    from reame.cli.task.finding import existing

    print("\n".join(summary_lines(existing(_open(server, api_key), name).summary())))


@task.command()
def teach(
    name: Name,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table of examples, or an edited output or review list.")
    ],
    *,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help='The columns that hold the text: "{title}". It is kept.'),
    ] = None,
    learn: Learn = None,
    schema: Schema = None,
    precision: Precision = None,
    documents: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the documents of the column 'file' are.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: HeaderLine = None,
    server: Server = None,
    api_key: ApiKey = None,
) -> None:
    """Add a file's examples and corrections to a task, which is made if need be."""
    from reame.batch.learning.defining import TaskFlags
    from reame.cli.task.teaching import teach_file
    from reame.files.inputs import Input

    for text in [prompt, *(learn or ())]:
        terminal.check_text(text, "--prompt or --learn")
    flags = TaskFlags(
        learn=learn or (),
        prompt=prompt,
        schema=None if schema is None else read_schema(schema),
        precision=precision,
    )
    source = Input(file.expanduser(), (), encoding, sheet, header, note=terminal.note)
    if not teach_file(_open(server, api_key), name, source, flags, documents):
        raise typer.Exit(1)


@task.command()
def export(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .csv, .tsv, .xlsx or .jsonl file.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that Reame did not write, or that was edited.")
    ] = False,
    server: Server = None,
    api_key: ApiKey = None,
) -> None:
    """Write a task's examples to a file, which can be edited and taught."""
    from reame.batch.learning import example_files
    from reame.batch.learning.reports import counted
    from reame.cli.task.finding import existing
    from reame.files.outputs import claiming

    found = existing(_open(server, api_key), name)
    with claiming(file.expanduser(), overwrite=overwrite) as output:
        count = example_files.export(found, output)
    terminal.note(f"Wrote {counted(count, 'example')} to {file}.")


@task.command()
def delete(
    name: Name,
    example: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="Only this example, as 'show' and 'export' name it. May be repeated."
        ),
    ] = None,
    config: ConfigFile = None,
    cache_directory: CacheDirectory = None,
    server: Server = None,
    api_key: ApiKey = None,
) -> None:
    """Delete a task, with its examples and all that was fitted from them."""
    from reame.batch.learning.reports import counted
    from reame.cli.task.finding import existing
    from reame.tasks.store import TaskStore

    found = existing(tasks := _open(server, api_key), name)
    if isinstance(tasks, TaskStore):
        directory = load_settings(parse_flags({"cache_directory": cache_directory}), config).cache_directory
        if example:
            tasks.delete_examples(name, example, cache_directory=directory)
        else:
            tasks.delete(name, cache_directory=directory)
    elif example:
        found.remove(example)
    else:
        tasks.delete(name)
    if example:
        print(f"Removed {counted(len(set(example)), 'example')} from the task {found.name!r}.")
    else:
        print(f"Deleted the task {found.name!r}.")


def _open(server: str | None, api_key: str | None) -> "Tasks":
    from reame.batch.learning.keeping import ServedTasks
    from reame.batch.remote import RemoteWorker
    from reame.tasks.store import TaskStore

    if server is not None:
        return ServedTasks(RemoteWorker(server, load_settings(parse_flags({"api_key": api_key})).api_key, 1))
    if api_key is not None:
        raise ConfigError("--api-key has no effect without --server.")
    return TaskStore(home())
