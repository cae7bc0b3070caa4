"""Who answers a job's rows by a task: this process, or a server."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import tee
from typing import TYPE_CHECKING, Protocol

from reame.answer import FieldAnswer
from reame.batch.learning.keeping import ServedTask
from reame.batch.work import Answer, Answerer, Answers, Request
from reame.protocol.endpoints import CHAT
from reame.tasks.examples import GivenExample
from reame.tasks.report import Report

if TYPE_CHECKING:
    from reame.tasks.task import Task


def request_for(text: str) -> Request:
    return Request("task", {"text": text})


def answer_of(fields: Mapping[str, FieldAnswer], *, is_final: bool = True, **more: str) -> Answer:
    return Answer(200, {"fields": {name: asdict(each) for name, each in fields.items()}, **more}, is_final)


def fields_in(answer: Answer) -> dict[str, FieldAnswer]:
    return {name: FieldAnswer(**each) for name, each in answer.body.get("fields", {}).items()}


class TaskWorker(Answerer, Protocol):
    """Its requests are those of `request_for`, and its answers those of `answer_of`."""

    @property
    def model(self) -> str: ...

    def report(self) -> Report:
        """Fits the task first."""

    def add_model_labelled(self, examples: Sequence[GivenExample]) -> None: ...


class LocalTaskWorker:
    def __init__(self, task: "Task", model: str, user: str) -> None:
        self._task = task
        self.model = model
        self._user = user

    def report(self) -> Report:
        return self._task.report()

    def add_model_labelled(self, examples: Sequence[GivenExample]) -> None:
        self._task.teach(examples, teacher=True, fit=False)

    def compute(self, requests: Iterable[Request]) -> Answers:
        asked, waiting = tee(requests)
        for answer in self._task.map((request.body["text"] for request in asked), user=self._user):
            yield next(waiting), answer_of(answer.fields)


class ServedTaskWorker:
    def __init__(self, task: ServedTask, user: str) -> None:
        self._task = task
        self.model = task.server.model
        self._user = user

    def report(self) -> Report:
        return self._task.report()

    def add_model_labelled(self, examples: Sequence[GivenExample]) -> None:
        self._task.add(examples, teacher=True)

    def compute(self, requests: Iterable[Request]) -> Answers:
        with closing(self._task.server.compute(map(self._chat, requests))) as answers:
            for chat, answer in answers:
                fields = answer if answer.error else Answer(200, {"fields": answer.body["fields"]})
                yield request_for(chat.body["messages"][0]["content"]), fields

    def _chat(self, request: Request) -> Request:
        messages = [{"role": "user", "content": request.body["text"]}]
        body = {"task": self._task.name, "messages": messages, "user": self._user}
        return Request(CHAT, body, sources=request.sources)
