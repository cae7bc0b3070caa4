"""A flag for each setting, derived from its declaration."""

import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from reame.config.kinds import Boolean, Choice, Duration, Integer, Location, Names, StoreAddress
from reame.config.settings import SPECS, Spec

Command = TypeVar("Command", bound=Callable[..., None])
ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE", help="An INI file of settings.")]

Model = Annotated[
    str | None,
    typer.Argument(metavar="MODEL", help="A catalog name, a Hugging Face repository or a GGUF path."),
]

SERVER_ONLY = (
    "host",
    "port",
    "api_key",
    "key_file",
    "auth",
    "allowed_hosts",
    "allowed_origins",
    "max_queue",
    "tenant_disk_mb",
)


def with_setting_flags(without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Show Typer one option for each setting in place of the command's `**flags`."""
    derived = [
        _parameter(spec, spec.flag) for spec in SPECS.values() if spec.flag and spec.name not in without
    ]

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        command.__signature__ = signature.replace(parameters=own + derived)  # type: ignore[attr-defined]
        return command

    return decorate


def only_setting_flags(*names: str) -> Callable[[Command], Command]:
    return with_setting_flags(without=SPECS.keys() - names)


def parse_flags(flags: Mapping[str, object]) -> dict[str, object]:
    """Check the flags that were given, so that a message names the flag and not its setting."""
    given = {SPECS[name]: value for name, value in flags.items() if value is not None}
    return {spec.name: spec.parse(value, spec.flag or spec.name) for spec, value in given.items()}


def _parameter(spec: Spec, flag: str) -> inspect.Parameter:
    value = "from the host" if spec.fitted else spec.default
    default = "" if value is None else f" Default: {str(value).lower()}."
    annotation: object
    if isinstance(spec.kind, Boolean):
        option = typer.Option(f"{flag}/--no-{flag[2:]}", help=spec.help + default, show_default=False)
        annotation = Annotated[bool | None, option]
    else:
        option = typer.Option(flag, help=spec.help + default, metavar=_placeholder(spec))
        annotation = Annotated[str | None, option]
    return inspect.Parameter(spec.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _placeholder(spec: Spec) -> str:
    match spec.kind:
        case Choice(words=words):
            return "|".join(words)
        case Integer():
            return "N"
        case Location(kind=kind):
            return "FILE" if kind == "file" else "DIR"
        case Names():
            return "A,B"
        case StoreAddress():
            return "URL"
        case Duration():
            return "TIME"
    return "TEXT"
