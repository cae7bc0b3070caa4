"""The tasks under REAME_HOME: a folder for each tenant, and in it a file for each task."""

import logging
from pathlib import Path

from typing_extensions import Unpack

from reame.errors import RequestError, StorageError
from reame.memory.erasure.registry import UserData
from reame.memory.index.table import Totals
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import DEFAULT_TENANT, Scope, digest, hash_tag
from reame.tasks.database import FileDatabase, not_found
from reame.tasks.definition import Definition, DefinitionKeywords, read_name
from reame.tasks.report import Summary
from reame.tasks.stored import StoredTask, start_task

log = logging.getLogger("reame")

MOST_TASKS = 1000
"""Of one tenant."""


def task_tag(name: str) -> str:
    """The source tag of all that the cache holds for a task."""
    return f"task:{name}"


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
        scope = Scope(tenant=tenant, tag=hash_tag(task_tag(self.remove(name, tenant))))
        Maintenance(self._home, (cache_directory or self._home / "cache").absolute()).erase(scope)

    def remove(self, name: str, tenant: str) -> str:
        """Only the task's file. Returns its name as it was stored."""
        (database := self._database(name, tenant)).delete()
        return database.name

    def names(self, tenant: str = DEFAULT_TENANT) -> list[str]:
        return [path.stem for path in self._paths(tenant)]

    def erase(self, scope: Scope) -> int:
        """Examples go by their tags alone: clearing the cache leaves them."""
        if scope.tag is None:
            return 0
        count, failure = 0, None
        for database in map(FileDatabase, self._paths(scope.tenant)):
            try:
                count += StoredTask(database).erase(scope.tag) if database.holds(scope.tag) else 0
            except (RequestError, FileNotFoundError):  # It was deleted meanwhile.
                continue
            except OSError as error:
                failure = error
        if failure:
            raise failure
        return count

    def totals(self) -> Totals:
        paths = self._paths(None)
        return Totals(len(paths), sum(path.stat().st_size for path in paths), 0)

    def verify(self) -> dict[str, bool]:
        return {
            f"{p.parent.name}/{p.name}": _is_sound(StoredTask(FileDatabase(p))) for p in self._paths(None)
        }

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
