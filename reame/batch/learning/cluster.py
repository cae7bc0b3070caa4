"""Answers by a task on a Ray cluster. The task stays here, and each machine fits a copy in RAM."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any

import ray
from pydantic import TypeAdapter

from reame.batch.cluster import ClusterWorker, on_cluster
from reame.batch.learning.workers import answer_of, request_for
from reame.batch.local import cluster_engine
from reame.batch.work import Answer, Answers, Request
from reame.config import Settings
from reame.engine import Engine
from reame.protocol.answer_key import AnswerKey
from reame.tasks.examples import GivenExample
from reame.tasks.report import Report
from reame.tasks.stored import StoredTask
from reame.tasks.task import Task

# Short rows share a pass, and a call to another machine costs more than one of them.
_ROWS_A_CALL = 16
_REPORT = TypeAdapter(Report)


class _Machine:
    """A request names the task's version, and holds some texts or else asks for the report."""

    parallel = 1

    def __init__(self, engine: Engine, user: str) -> None:
        self.model = str(AnswerKey.of(engine))
        self.context = engine.context_length
        self._engine = engine
        self._user = user
        self._lock = threading.Lock()
        self._copies: dict[str, Task] = {}

    def answer(self, request: Request) -> Answer:
        with self._lock:
            if (version := request.body["version"]) not in self._copies:
                snapshot: Any = ray.get(request.body["snapshot"])
                self._copies = {version: self._engine.tasks.scratch(snapshot)}
            task = self._copies[version]
        if "texts" not in request.body:
            return Answer(200, _REPORT.dump_python(task.report(), mode="json"))
        answers = task.map(request.body["texts"], user=self._user)
        return Answer(200, {"rows": [answer_of(each.fields).body for each in answers]})


class ClusterTaskWorker:
    def __init__(self, cluster: ClusterWorker, task: StoredTask) -> None:
        self.model = cluster.model
        self._cluster = cluster
        self._task = task
        self._share()

    def report(self) -> Report:
        [(_, answer)] = self._cluster.compute([Request("task", self._shared)])
        self._task.keep_report(report := _REPORT.validate_python(answer.body))
        return report

    def add_model_labelled(self, examples: Sequence[GivenExample]) -> None:
        self._task.add(examples, teacher=True)
        self._share()

    def compute(self, requests: Iterable[Request]) -> Answers:
        texts = (request.body["text"] for request in requests)
        lots = iter(lambda: [*islice(texts, _ROWS_A_CALL)], [])
        with closing(
            self._cluster.compute(Request("task", self._shared | {"texts": lot}) for lot in lots)
        ) as done:
            for call, answer in done:
                for text, row in zip(call.body["texts"], answer.body["rows"], strict=True):
                    yield request_for(text), Answer(200, row)

    def _share(self) -> None:
        snapshot = self._task.snapshot()
        self._shared = {"version": snapshot.version, "snapshot": ray.put(snapshot)}


@contextmanager
def task_on_cluster(
    address: str, settings: Settings, task: StoredTask, user: str
) -> Iterator[ClusterTaskWorker]:
    with on_cluster(address, partial(_machine, settings, user)) as cluster:
        yield ClusterTaskWorker(cluster, task)


@contextmanager
def _machine(settings: Settings, user: str, cpus: int) -> Iterator[_Machine]:
    with cluster_engine(settings, cpus) as engine:
        yield _Machine(engine, user)
