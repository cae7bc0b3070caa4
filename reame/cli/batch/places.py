"""Where a job's task is kept, and who answers by it: this process, a running server, or a Ray cluster."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from reame.batch.learning.keeping import KeptTask, ServedTask, ServedTasks
from reame.batch.learning.workers import LocalTaskWorker, ServedTaskWorker, TaskWorker
from reame.cli.batch import workers
from reame.cli.loading import load_engine
from reame.cli.task.finding import existing, exists
from reame.config import Settings
from reame.config.home import home
from reame.errors import ReameError
from reame.protocol.answer_key import AnswerKey
from reame.tasks.definition import Definition, DefinitionKeywords, read_name
from reame.tasks.store import TaskStore
from reame.tasks.stored import StoredTask


class Place:
    def __init__(self, settings: Settings, name: str | None, *, server: str | None, ray: str | None) -> None:
        self.name = None if name is None else read_name(name)
        self._settings = settings
        self._ray = ray
        self._tasks = TaskStore(home()) if server is None else ServedTasks(workers.connect(server, settings))

    def definition(self, *, may_be_new: bool) -> Definition:
        if self.name is None or (may_be_new and not exists(self._tasks, self.name)):
            return Definition()
        return existing(self._tasks, self.name).definition()

    @contextmanager
    def open(self, changes: DefinitionKeywords, job_id: str) -> Iterator[KeptTask]:
        """A task without a name lasts as long as the job. On a server, it takes the job's id for one."""
        if self.name is not None:
            yield self._tasks.open(self.name, **changes)
        elif isinstance(self._tasks, ServedTasks):
            if exists(self._tasks, job_id):  # A run that was killed has left it.
                self._tasks.delete(job_id)
            try:
                yield self._tasks.open(job_id, **changes)
            finally:
                with suppress(ReameError):
                    self._tasks.delete(job_id)
        else:
            (task := StoredTask.in_ram("scratch")).define(**changes)
            yield task

    @contextmanager
    def worker(self, task: KeptTask, user: str) -> Iterator[TaskWorker]:
        if isinstance(task, ServedTask):
            yield ServedTaskWorker(task, user)
            return
        assert isinstance(task, StoredTask)
        if self._ray is not None:
            settings = workers.prepare_cluster(self._ray, self._settings)
            from reame.batch.learning.cluster import task_on_cluster

            with task_on_cluster(self._ray, settings, task, user) as worker:
                yield worker
        else:
            with load_engine(self._settings) as engine:
                live = engine.tasks.get(self.name) if self.name else engine.tasks.scratch(task.snapshot())
                yield LocalTaskWorker(live, str(AnswerKey.of(engine)), user)
