"""`engine.tasks`, and the learners of the tasks that an engine has opened."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakSet, WeakValueDictionary

from typing_extensions import Unpack

from reame.config.home import home
from reame.memory.erasure.log import Erasure
from reame.memory.ownership import DEFAULT_TENANT
from reame.request.options import Options
from reame.runtime.runtime import Runtime
from reame.tasks.cache import TaskCache
from reame.tasks.definition import DefinitionKeywords
from reame.tasks.report import Summary
from reame.tasks.store import TaskStore
from reame.tasks.stored import Snapshot, StoredTask
from reame.tasks.tags import task_tag

# Fitting needs SciPy, which takes longer to import than a small model takes to load.
if TYPE_CHECKING:
    from reame.tasks.learner import Learner
    from reame.tasks.task import Task

# Beyond this, the fits that were used longest ago leave RAM, and come back from the cache.
_LIVE_BYTES = 256 << 20


class Learners:
    """One for each task that has been opened, however many callers have it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.store = TaskStore(home())
        self._lock = threading.Lock()
        self._named: WeakValueDictionary[tuple[str, str], Learner] = WeakValueDictionary()
        self._kept: set[Learner] = set()
        """The named ones that have not been deleted. Their fits outlast their callers."""
        self._scratch: WeakSet[Learner] = WeakSet()
        runtime.memory.eraser.listeners.append(self._obey)
        runtime.closers.append(self._close)

    def of(self, stored: StoredTask, tenant: str, *, saved: bool = True) -> "Learner":
        from reame.tasks.learner import Learner

        with self._lock:
            if (learner := self._named.get((tenant, stored.name)) if saved else None) is None:
                cache = TaskCache(self.runtime, tenant, stored.name, saved=saved)
                learner = Learner(self.runtime, stored, cache, self._make_room)
            if saved:
                self._named[tenant, stored.name] = learner
                self._kept.add(learner)
            else:
                self._scratch.add(learner)
            return learner

    def all(self) -> list["Learner"]:
        with self._lock:
            return [*self._named.values(), *self._scratch]

    def _close(self) -> None:
        for learner in self.all():
            learner.close()
        self._kept.clear()

    def _obey(self, erasure: Erasure) -> None:
        for learner in self.all():
            learner.obey(erasure)
            if learner.is_deleted_by(erasure.scope):
                self._kept.discard(learner)

    def _make_room(self, spared: "Learner") -> None:
        room = _LIVE_BYTES
        for learner in sorted(self.all(), key=lambda each: (each is not spared, -each.used_at)):
            if (fit := learner.fit) and (room := room - fit.size) < 0 and learner is not spared:
                learner.fit = None


class Tasks:
    """A name that the tenant does not have raises RequestError with the code "task_not_found"."""

    def __init__(self, learners: Learners, engine: object) -> None:
        self._learners = learners
        self._store = learners.store
        self._engine = engine

    def open(
        self, name: str, *, tenant: str = DEFAULT_TENANT, **definition: Unpack[DefinitionKeywords]
    ) -> "Task":
        """Makes the task if need be, and applies what is given of its definition."""
        return self._task(self._store.open(name, _checked(tenant), **definition), tenant)

    def get(self, name: str, *, tenant: str = DEFAULT_TENANT) -> "Task":
        return self._task(self._store.get(name, _checked(tenant)), tenant)

    def scratch(
        self,
        copy_of: Snapshot | None = None,
        *,
        tenant: str = DEFAULT_TENANT,
        **definition: Unpack[DefinitionKeywords],
    ) -> "Task":
        """A task that has no name, and whose examples are in RAM alone."""
        (stored := StoredTask.in_ram(copy_of.name if copy_of else "scratch", copy_of)).define(**definition)
        return self._task(stored, _checked(tenant), saved=False)

    def delete(self, name: str, *, tenant: str = DEFAULT_TENANT) -> None:
        """With its examples, and all that was computed from them."""
        name = self._store.remove(name, _checked(tenant), self._learners.runtime.maintenance)
        self._learners.runtime.forget(task_tag(name), tenant)

    @staticmethod
    def most_varied(texts: Sequence[str], count: int = 30) -> list[int]:
        """The indices of the texts that are best labelled first."""
        from reame.tasks.readouts import most_varied

        return most_varied(texts, count)

    def names(self, *, tenant: str = DEFAULT_TENANT) -> Sequence[str]:
        return self._store.names(_checked(tenant))

    def _task(self, stored: StoredTask, tenant: str, *, saved: bool = True) -> "Task":
        from reame.tasks.task import Task

        return Task(self._learners.of(stored, tenant, saved=saved), self._engine)

    def list(self, *, tenant: str = DEFAULT_TENANT) -> list[Summary]:
        for learner in self._learners.all():
            if learner.cache.tenant == tenant:
                learner.history.flush()
        return self._store.list(_checked(tenant))


def _checked(tenant: str) -> str:
    return Options.parse({"tenant": tenant}).tenant
