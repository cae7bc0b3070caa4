"""`reame cache` and `reame forget`. They need no model, and work beside running servers."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reame.cli import terminal
from reame.cli.flags import ConfigFile, only_setting_flags, parse_flags
from reame.cli.model_names import source_of, stored_name
from reame.config import load_settings
from reame.config.settings import SPECS
from reame.errors import ConfigError, StorageError
from reame.files.folders import path_tags

if TYPE_CHECKING:
    from reame.batch.store import JobStore
    from reame.counters.savings import Savings
    from reame.memory.maintenance import Maintenance

CacheDirectory = Annotated[str | None, typer.Option(metavar="DIR", help=SPECS["cache_directory"].help)]

cache = typer.Typer(rich_markup_mode=None)


@cache.callback(invoke_without_command=True)
def show(context: typer.Context, config: ConfigFile = None, cache_directory: CacheDirectory = None) -> None:
    """Show what the cache holds and what it has saved; verify it or clear it."""
    if context.invoked_subcommand:
        return
    maintenance = _open(context, config, cache_directory)
    totals, savings = maintenance.contents()
    kinds = totals | {data.title: data.totals() for data in maintenance.user_data().values()}
    print(f"Cache: {maintenance.cache_directory}\n")
    terminal.print_table(
        ["KIND", "ENTRIES", "SIZE"],
        [[kind, str(total.entries), _size(total.bytes)] for kind, total in kinds.items()],
    )
    if savings:
        print()
        terminal.print_table(
            ["MODEL", "TENANT", "REQUESTS", "REPLAYED", "TOKENS REUSED", "TIME SAVED"],
            [[*whose, *_rates(saved)] for whose, saved in sorted(savings.items())],
        )


@cache.command()
def verify(context: typer.Context, config: ConfigFile = None, cache_directory: CacheDirectory = None) -> None:
    """Check the cache, saved sessions and tasks, and drop damaged entries."""
    verdict = _open(context, config, cache_directory).verify()
    if verdict.index_was_damaged:
        print("The index was damaged, so the cache starts anew.")
    print(f"Entries checked: {verdict.checked}. Damaged, and dropped to be recomputed: {verdict.removed}.")
    if lost := [
        f"These {title} cannot be read: {', '.join(names)}." for title, names in verdict.lost.items()
    ]:
        raise StorageError(" ".join(lost))


@cache.command()
def clear(
    context: typer.Context,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this model's: as on 'run', or as 'cache' shows it."),
    ] = None,
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="Only this tenant's.")] = None,
    config: ConfigFile = None,
    cache_directory: CacheDirectory = None,
) -> None:
    """Erase the cache, here and in running servers. Saved sessions and examples stay."""
    from reame.memory.ownership import Scope

    terminal.check_text(model, "--model")
    terminal.check_text(tenant, "--tenant")
    name = None if model is None else stored_name(model)
    maintenance = _open(context, config, cache_directory)
    models = {name} | {each for each in maintenance.models() if name and source_of(each) == source_of(name)}
    tenants = {tenant, tenant and tenant.lower()}  # The server keeps its tenants' names in lower case.
    erased: Counter[str] = Counter()
    for each_model, each_tenant in product(models, tenants):
        erased.update(maintenance.erase(Scope(model=each_model, tenant=each_tenant)))
    given = {"model": name, "tenant": tenant}
    whose = " and".join(f" of the {what} {value!r}" for what, value in given.items() if value is not None)
    _report(erased, f"The cache in {maintenance.cache_directory} holds nothing{whose}.")


@only_setting_flags("arca", "arca_secret")
def forget(
    context: typer.Context,
    tag: Annotated[
        str, typer.Argument(metavar="TAG", help="A request's user, or a file or folder of warm or batch.")
    ],
    config: ConfigFile = None,
    cache_directory: CacheDirectory = None,
    **flags: object,
) -> None:
    """Erase all that one user or file has left, sessions, jobs and examples too."""
    from reame.batch.store import JobStore
    from reame.memory.fleet import connect_to
    from reame.memory.ownership import Scope, hash_tag

    if not tag:
        raise ConfigError("The tag is empty.")
    maintenance = _open(context, config, cache_directory)
    erased: Counter[str] = Counter()
    for spelling in dict.fromkeys([tag, *path_tags(tag)]):  # The file may be gone, so any tag may be a path.
        erased.update(maintenance.erase(Scope(tag=hash_tag(spelling))))
    if link := connect_to(load_settings(parse_flags(flags), config)):
        from reame.memory.fleet.relay import Relay

        erased["shared"] = Relay(link, maintenance.erasures, maintenance.home).catch_up_now()
    _report(erased, f"No saved session, and nothing in {maintenance.cache_directory}, has that tag.")
    _report_folders(tag, JobStore(maintenance.home), has_erased=bool(erased["jobs"]))


def _report_folders(path: str, store: "JobStore", *, has_erased: bool) -> None:
    from reame.batch.resuming import jobs_above

    # Any tag can be read as a path, but a name or an address is seldom meant as one.
    is_file = "/" in path or os.path.lexists(path)
    for folder, is_traced in jobs_above(store, path).items():
        if is_file and not is_traced:
            raise StorageError(
                f"An earlier Reame worked on {folder}, and did not note which answer is which file's. "
                f"To be sure, erase that whole job: reame forget {shlex.quote(folder)}"
            )
        if has_erased:
            print(f"The job on {folder} keeps the answers of its other files.")


def _open(context: typer.Context, config: Path | None, cache_directory: str | None) -> "Maintenance":
    """The flags count on either side of the subcommand, or `cache --config F clear` would clear another."""
    from reame.memory.maintenance import Maintenance

    outer = context.parent.params if context.parent else {}
    directory = outer.get("cache_directory") if cache_directory is None else cache_directory
    if config is None and outer.get("config") is not None:
        config = Path(outer["config"])
    return Maintenance.of(load_settings(parse_flags({"cache_directory": directory}), config).cache_directory)


def _report(erased: Mapping[str, int], nothing: str) -> None:
    counts = ", ".join(f"{kind}: {count}" for kind, count in erased.items() if count)
    print(f"Erased {counts}." if counts else nothing)


def _rates(saved: "Savings") -> list[str]:
    return [
        str(saved.requests),
        _share(saved.replays, saved.requests),
        _share(saved.cached_tokens, saved.prompt_tokens),
        terminal.duration(saved.saved_seconds),
    ]


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def _size(size: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"
