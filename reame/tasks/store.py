"""The tasks under REAME_HOME: a folder for each tenant, and in it a file for each task."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from typing_extensions import Unpack

from reame.errors import RequestError, StorageError
from reame.memory.erasure.log import Erasure
from reame.memory.erasure.registry import UserData
from reame.memory.index.table import Totals
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import DEFAULT_TENANT, Scope, digest, hash_tag
from reame.tasks.database import DamagedTaskError, FileDatabase, not_found
from reame.tasks.definition import Definition, DefinitionKeywords, read_name
from reame.tasks.examples import read_ids
from reame.tasks.report import Summary
from reame.tasks.stored import StoredTask, start_task
from reame.tasks.tags import tags_covering, task_tag

log = logging.getLogger("reame")

MOST_TASKS = 1000
"""Of one tenant."""


class TaskStore(UserData):
    title = "tasks"

    def __init__(self, home: Path) -> None:
        self._home = home
        self._directory = home / "tasks"

    def open(
        self, name: str, tenant: str = DEFAULT_TENANT, **definition: Unpack[DefinitionKeywords]
    ) -> StoredTask:
        """Makes the task if need be, and applies what is given of its definition."""
        database = self._database(name, tenant)
        if not database.path.exists():
            first = Definition().changed(definition)
            if len(self._paths(tenant)) >= MOST_TASKS:
                raise RequestError(f"A tenant may have {MOST_TASKS:,} tasks. Delete one first.", "task")
            database.create(lambda connection: start_task(connection, first))
        (task := StoredTask(database)).define(**definition)
        return task

    def get(self, name: str, tenant: str = DEFAULT_TENANT) -> StoredTask:
        if not (database := self._database(name, tenant)).path.exists():
            raise not_found(database.name)
        return StoredTask(database)

    def delete(self, name: str, tenant: str = DEFAULT_TENANT, cache_directory: Path | None = None) -> None:
        """With all that was fitted from it. Running engines and other caches follow the erasure log."""
        tag = task_tag(self.remove(name, tenant, self._maintenance(cache_directory)))
        self._forget([tag], tenant, cache_directory)

    def delete_examples(
        self, name: str, ids: Iterable[str], tenant: str = DEFAULT_TENANT, cache_directory: Path | None = None
    ) -> None:
        """As `delete`, for some of its examples."""
        task = self.get(name, tenant)
        tags = tags_covering(task.name, ids := read_ids(ids))
        self._maintenance(cache_directory).drop_cached(tags, tenant)
        task.remove(ids)
        self._forget(tags, tenant, cache_directory)

    def remove(self, name: str, tenant: str, maintenance: Maintenance) -> str:
        """From the disk, without telling running engines. Returns its name as it was stored."""
        database = self._database(name, tenant)
        maintenance.drop_cached([task_tag(database.name)], tenant)
        database.delete()
        return database.name

    def names(self, tenant: str = DEFAULT_TENANT) -> list[str]:
        return [path.stem for path in self._paths(tenant)]

    def erase(self, scope: Scope) -> int:
        """Examples go by their tags alone: clearing the cache leaves them."""
        count, failures = self._erase(scope, math.inf)
        if failures:
            raise failures[0]
        return count

    def catch_up(self, erasure: Erasure) -> None:
        if not erasure.relayed:  # One that was made here has taken the examples already.
            return
        for failure in self._erase(erasure.scope, erasure.at)[1]:
            if not isinstance(failure, DamagedTaskError):
                raise failure
            log.warning("An example that another node forgot could not be erased. %s", failure)

    def dependents(self, erasure: Erasure) -> Iterator[Scope]:
        """States that were computed before their example got the tag do not have it."""
        if (tag := erasure.scope.tag) is None:
            return
        for database in map(FileDatabase, self._paths(erasure.scope.tenant)):
            try:
                ids = StoredTask(database).tagged_late(tag, erasure.at) if database.holds(tag) else []
                tags = tags_covering(database.name, ids)
            except (RequestError, FileNotFoundError):  # It was deleted meanwhile.
                continue
            except OSError:
                tags = [task_tag(database.name)]
            yield from (Scope(tenant=erasure.scope.tenant, tag=hash_tag(each)) for each in tags)

    def totals(self) -> Totals:
        paths = self._paths(None)
        return Totals(len(paths), sum(path.stat().st_size for path in paths), 0)

    def verify(self) -> dict[str, bool]:
        return {
            f"{p.parent.name}/{p.name}": _is_sound(StoredTask(FileDatabase(p))) for p in self._paths(None)
        }

    def _erase(self, scope: Scope, before: float) -> tuple[int, Sequence[OSError]]:
        """A task that fails spares no other."""
        count, failures = 0, []
        for database in map(FileDatabase, self._paths(scope.tenant)):
            try:
                if scope.tag and database.holds(scope.tag):
                    count += StoredTask(database).erase(scope.tag, before)
            except (RequestError, FileNotFoundError):  # It was deleted meanwhile.
                continue
            except OSError as error:
                failures.append(error)
        return count, failures

    def _forget(self, tags: Iterable[str], tenant: str, cache_directory: Path | None) -> None:
        for tag in tags:
            self._maintenance(cache_directory).erase(Scope(tenant=tenant, tag=hash_tag(tag)))

    def _maintenance(self, cache_directory: Path | None) -> Maintenance:
        return Maintenance(self._home, (cache_directory or self._home / "cache").absolute())

    def _database(self, name: str, tenant: str) -> FileDatabase:
        return FileDatabase(self._directory / _folder(tenant) / f"{read_name(name)}.sqlite")

    def _paths(self, tenant: str | None) -> list[Path]:
        folder = "*" if tenant is None else _folder(tenant)
        return sorted(self._directory.glob(f"{folder}/*.sqlite"), key=lambda path: path.stem)

    def list(self, tenant: str = DEFAULT_TENANT) -> list[Summary]:
        """By name. One that cannot be read is named in a warning."""
        summaries = []
        for path in self._paths(tenant):
            try:
                summaries.append(StoredTask(FileDatabase(path)).summary())
            except RequestError:  # It was deleted meanwhile.
                continue
            except StorageError as error:
                log.warning("%s", error)
        return summaries


def _folder(tenant: str) -> str:
    return digest("tenant", tenant)[:8].hex()


def _is_sound(task: StoredTask) -> bool:
    try:
        task.snapshot()
    except StorageError:
        return False
    return True
