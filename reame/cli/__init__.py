"""The `reame` command. Commands import the engine and the server only when they run, so help is quick."""

import signal
import sys
from collections.abc import Sequence
from importlib import metadata
from types import FrameType
from typing import Annotated

import typer

from reame.cli import terminal
from reame.cli.arca import arca
from reame.cli.batch import batch
from reame.cli.cache import cache, forget
from reame.cli.host import bench, doctor, tune
from reame.cli.list import list_models
from reame.cli.pull import pull
from reame.cli.read import read
from reame.cli.repeats import RefusingRepeats
from reame.cli.run import run
from reame.cli.task import task
from reame.cli.warm import warm
from reame.errors import ReameError

__all__ = ["main"]

app = typer.Typer(
    cls=RefusingRepeats,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(list_models)
app.command()(pull)
app.command()(run)
app.command()(batch)
app.command()(read)
app.command()(warm)
app.command()(forget)
app.command()(doctor)
app.command()(tune)
app.command()(bench)
app.command()(arca)
app.add_typer(task, name="task")
app.add_typer(cache, name="cache")
_TAKE_CONFIG = ("run", "batch", "warm", "forget", "cache", "doctor", "tune", "bench")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"reame {metadata.version('reame')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _reame(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """An LLM inference server for CPUs that never computes the same thing twice.

    \b
    With a file that names the model, "run" may be left out:
      reame --config FILE --prompt TEXT
      reame --config FILE --serve
    """


def main() -> None:
    args = _command_first(sys.argv[1:])
    terminal.set_up()
    signal.signal(signal.SIGTERM, _unwind)
    try:
        app(args, prog_name="reame")
    except (ReameError, OSError) as error:
        terminal.complain(error)
        sys.exit(1)


def _command_first(args: Sequence[str]) -> Sequence[str]:
    match args:
        case ["--config", file, command, *rest] if command in _TAKE_CONFIG:
            return [command, "--config", file, *rest]
        case [first, *_] if first.startswith("-") and first not in ("-h", "--help", "--version"):
            return ["run", *args]
    return args


def _unwind(number: int, frame: FrameType | None) -> None:
    """Leave through every `with` block, so that the cache is flushed."""
    sys.exit(128 + number)
