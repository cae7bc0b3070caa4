"""`reame warm`: compute documents before anyone asks about them."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reame.cli import terminal
from reame.cli.dialogue import opening
from reame.cli.flags import SERVER_ONLY, ConfigFile, Model, parse_flags, with_setting_flags
from reame.cli.loading import load_engine
from reame.cli.model_names import is_surely_model
from reame.cli.read import Encoding
from reame.cli.schemas import read_schema
from reame.config import Settings, load_settings
from reame.errors import ConfigError, RequestError, StorageError
from reame.files.folders import find_files, path_tags

if TYPE_CHECKING:
    from reame.engine import Engine
    from reame.files.documents import DocumentReader
    from reame.request.prompts import Prompt

# What nice(1) adds. A process that is starved altogether might be holding the cache's lock.
_NICENESS = 10

# Eviction frees only what the next block needs, so a cache that has evicted has less room than this.
_SPARE_BLOCKS = 2


@with_setting_flags(without=SERVER_ONLY)
def warm(
    model: Model = None,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="FILES...", help="Documents, or folders of them.")
    ] = None,
    *,
    config: ConfigFile = None,
    system: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The system message that requests will have.")
    ] = None,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The JSON Schema that requests will have.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Warm each file as the start of a /v1/completions prompt.")
    ] = False,
    keep_line_endings: Annotated[
        bool, typer.Option("--keep-line-endings", help="Do not turn CRLF into LF.")
    ] = False,
    encoding: Encoding = None,
    **flags: object,
) -> None:
    """Compute documents ahead of time, into the cache on disk.

    Each file is warmed as the start of the user's message, which is where 'reame run MODEL QUESTION < FILE'
    puts it. Give the --system, --schema, --kernels and --kv-cache-type of the requests that are to find it.
    MODEL may be left out with a --config file that names it.
    """
    from reame.files.documents import DocumentReader

    given = parse_flags(flags)
    settings = load_settings(given, config)
    if model is not None and settings.model is not None and _is_document(model, is_alone=not paths):
        paths = [model, *(paths or [])]
    else:
        settings = load_settings({"model": model, **given}, config)
    if not paths:
        raise typer.BadParameter(
            "Name a model and what to warm, as in 'reame warm smollm2-360m letters/'. "
            "With a --config file that names the model, the files are enough."
        )
    if settings.cache_mb == 0:
        raise ConfigError("The cache on disk is off, so nothing warmed would be kept. Raise --cache-mb.")
    if raw and system is not None:
        raise ConfigError("A raw prompt has no system message. Leave out --system, or --raw.")
    if "" in paths:
        raise ConfigError("One of the file names is empty.")
    terminal.check_text(system, "--system")

    fields = None if schema is None else read_schema(schema)
    framing = _Framing(system, raw, keep_line_endings)
    tally = _Tally()
    with ExitStack() as stack:
        engine = None
        reader = DocumentReader(encoding, terminal.note, keeps_line_endings=keep_line_endings)
        for file, text, tags in _documents(paths, stack.enter_context(closing(reader)), tally):
            if engine is None:  # Not before, or a mistyped file name would cost a download.
                engine = stack.enter_context(_load_at_low_priority(settings))
                terminal.note(framing.explain())
            try:
                # A request carries one tag. Those after the first find the text computed, and only tag it.
                usage, *_ = [engine.warm(framing.prompt(text), schema=fields, user=tag) for tag in tags]
            except RequestError as error:
                tally.refuse(file, str(error))
            else:
                tally.warmed += 1
                print(
                    f"{file}: {usage.prompt_tokens} tokens, {usage.cached_tokens} already cached", flush=True
                )
    if tally.warmed:
        _check_kept(settings)
    if tally.refused:
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Framing:
    """Where a document stands in the requests that are to find it."""

    system: str | None
    raw: bool
    keep_line_endings: bool

    def prompt(self, text: str) -> "Prompt":
        if self.raw:
            return text
        # Some clients strip a file's last newline and some keep it. Both start with the stripped text.
        return [*opening(self.system), {"role": "user", "content": text.rstrip("\r\n")}]

    def explain(self) -> str:
        if self.raw:
            place = "a raw prompt"
        elif self.system is None:
            place = "the user's message in a chat with no system message"
        else:
            place = "the user's message after that system message"
        endings = "its own" if self.keep_line_endings else "LF"
        return f"Warming each file as the start of {place}, with {endings} line endings."


@dataclass
class _Tally:
    warmed: int = 0
    refused: int = 0

    def refuse(self, path: Path, reason: str) -> None:
        self.refused += 1
        terminal.note(f"reame: {path} was not warmed. {reason}")


def _is_document(first: str, *, is_alone: bool) -> bool:
    """Of the first argument. A name that is not on disk, with files after it, may be a repository."""
    return (is_alone or os.path.exists(os.path.expanduser(first))) and not is_surely_model(first)  # noqa: PTH110, PTH111


def _documents(
    paths: list[str], reader: "DocumentReader", tally: _Tally
) -> Iterator[tuple[Path, str, list[str]]]:
    """Each file with its text and its tags: its own path, and that of the folder that was named."""
    for named in paths:
        for file in find_files(Path(os.path.expanduser(named)), tally.refuse, terminal.note):  # noqa: PTH111
            try:
                text = reader.read(file).text
            except RequestError as error:
                tally.refuse(file, str(error))
            else:
                yield file, text, list(dict.fromkeys(path_tags(file) + path_tags(named)))


def _load_at_low_priority(settings: Settings) -> "Engine":
    importlib.import_module("reame.engine")  # On a busy machine, this alone would take ten times as long.
    if sys.platform != "win32":
        os.nice(_NICENESS)  # On Linux it holds for this thread, and for those that it goes on to start.
    return load_engine(settings)


def _check_kept(settings: Settings) -> None:
    """To the engine a cache that keeps nothing is only slow. To this command it is a failure."""
    from reame.host.ram import MIB
    from reame.memory.cache import Cache
    from reame.memory.maintenance import Maintenance
    from reame.startup.sizing import disk_budget

    maintenance = Maintenance.of(settings.cache_directory)
    blocks = maintenance.contents()[0]["blocks"]
    if not blocks.entries:
        raise StorageError(f"Nothing could be kept in {maintenance.cache_directory}.")
    budget = disk_budget(maintenance)[0] if "cache_mb" in settings.unset else settings.cache_mb
    with closing(Cache(maintenance.cache_directory, budget * MIB)) as store:
        room = store.blocks.budget - blocks.bytes
    if room < _SPARE_BLOCKS * blocks.bytes / blocks.entries:
        terminal.note("reame: The cache is full, so some of these files may not stay. Raise --cache-mb.")
