"""Finds a task by the name that was typed."""

from reame.batch.learning.keeping import KeptTask, ServedTasks
from reame.errors import ConfigError
from reame.files.rows import listed
from reame.tasks.definition import read_name
from reame.tasks.store import TaskStore

Tasks = TaskStore | ServedTasks

_MOST_NAMED = 20


def exists(tasks: Tasks, name: str) -> bool:
    return read_name(name) in tasks.names()


def existing(tasks: Tasks, name: str) -> KeptTask:
    if exists(tasks, name):
        return tasks.get(name)
    others = f"The tasks are: {listed(names[:_MOST_NAMED])}. " if (names := tasks.names()) else ""
    raise ConfigError(
        f"There is no task {name!r}. {others}'reame batch --task NAME --learn COLUMN' makes one."
    )
