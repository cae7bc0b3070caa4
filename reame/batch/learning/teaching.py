"""Sends the rows that are not sure to a teacher, and learns from its answers as the job goes."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice

from reame.batch.answer_log import AnswerLog
from reame.batch.learning.keeping import KeptTask
from reame.batch.learning.layout import given
from reame.batch.learning.teacher import Teacher
from reame.batch.learning.teacher_form import Nonsense, TeacherForm
from reame.batch.learning.workers import TaskWorker, answer_of, fields_in, request_for
from reame.batch.plan import JobPlan
from reame.batch.work import Answer, Answers, Request
from reame.errors import RequestError
from reame.files.rows import Json
from reame.memory.ownership import digest
from reame.protocol.endpoints import CHAT
from reame.tasks.examples import GivenExample
from reame.tasks.report import Report

log = logging.getLogger("reame")

# The task is fitted again when its examples have grown by a tenth, so all the fits cost as much as a few.
_FEWEST_ROWS = 32
_GROWTH = 0.1
_MOST_FAILURES = 20
"""In a row, and of any kind. A teacher that cannot be reached is given up sooner."""


def is_ready(report: Report) -> bool:
    return any(not field.problem for field in report.fields.values())


def version_before_teaching(task: KeptTask, plan: JobPlan) -> str:
    """Stands for the task's version, but is not changed by what a teacher says of the job's own rows.
    Or a job that is run again would find its sure answers outdated, and go to the teacher with some."""
    parts = [task.definition().what_shapes_the_answers()]
    for example in task.examples():
        is_ours = example.by_teacher and plan.rows_of(request_for(example.text).key)
        values = {
            n: value for n, value in example.values.items() if not (is_ours and n in example.by_teacher)
        }
        parts += [example.id, json.dumps(values)] if values else []
    return digest(*parts).hex()


class Teaching:
    """Answers as its worker does, but for the fields that are not sure."""

    def __init__(
        self, worker: TaskWorker, teacher: Teacher, form: TeacherForm, answers: AnswerLog, tags: Sequence[str]
    ) -> None:
        """`answers` has the teacher's own, which stay good whatever becomes of the task."""
        self._worker = worker
        self._teacher = teacher
        self._form = form
        self._answers = answers
        self._tags = tags
        self._untaught: list[GivenExample] = []
        self._failures_in_a_row = 0
        self._is_full = False
        self.failed = 0
        self.failure = ""
        """Why it failed the last time."""

    def recall(self, requests: Iterable[Request]) -> None:
        """Teaches what the teacher said in earlier runs."""
        for request in requests:
            if said := self._answers.get(request.key):
                self._note(request, said.body["values"])
        self._teach()

    def compute(self, requests: Iterable[Request]) -> Answers:
        waiting, report = iter(requests), self._worker.report()
        while lot := [*islice(waiting, step := max(_FEWEST_ROWS, int(_GROWTH * report.examples)))]:
            yield from self._answer(lot, report)
            if len(self._untaught) >= step / 2:
                self._teach()
                report = self._worker.report()
        self._teach()

    def _answer(self, lot: list[Request], report: Report) -> Answers:
        requests, unsure = {request.key: request for request in lot}, {}
        for request, answer in self._first_answers(lot, report):
            if said := self._answers.get(request.key):
                yield request, _joined(answer, said.body["values"])
            elif answer.error or not _unsure(answer, report):
                yield request, answer
            else:
                unsure[request.body["text"]] = requests[request.key], answer
        questions = (Request(CHAT, self._form.question(text)) for text in unsure)
        with closing(self._teacher.ask(questions)) as replies:
            for question, reply in replies:
                request, answer = unsure[question.body["messages"][-1]["content"]]
                yield request, self._hear(request, answer, reply, report)

    def _first_answers(self, lot: list[Request], report: Report) -> Iterator[tuple[Request, Answer]]:
        if report.examples and is_ready(report):
            return self._worker.compute(lot)
        return ((request, answer_of({})) for request in lot)

    def _hear(self, request: Request, answer: Answer, reply: Answer, report: Report) -> Answer:
        if reply.error:
            return self._fail(answer, reply.error)
        try:
            said = self._form.read(request.body["text"], reply.body["content"])
        except Nonsense as fault:
            return self._fail(answer, str(fault))
        self._failures_in_a_row = 0
        values = {name: said[name] for name in _unsure(answer, report) if name in said}
        self._answers.put(request, Answer(200, {"values": values}), 0)
        self._note(request, values)
        return _joined(answer, values)

    def _fail(self, answer: Answer, why: str) -> Answer:
        self.failed, self.failure = self.failed + 1, why
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _MOST_FAILURES:
            self._teacher.given_up = why
        return answer_of(fields_in(answer), is_final=False, teacher=why)

    def _note(self, request: Request, values: Json) -> None:
        if values and not self._is_full:
            self._untaught.append((request.body["text"], values, [*self._tags, *request.sources]))

    def _teach(self) -> None:
        # A fit depends on the order of its examples, and replies arrive in any order.
        examples, self._untaught = sorted(self._untaught, key=lambda example: example[0]), []
        try:
            if examples:
                self._worker.add_model_labelled(examples)
        except RequestError as error:
            if error.code != "task_full":
                raise
            self._is_full = True
            log.warning("The task is full, so it learns no more from the teacher.")


def _unsure(answer: Answer, report: Report) -> list[str]:
    fields = fields_in(answer)
    return [name for name in report.fields if name not in fields or not fields[name].sure]


def _joined(answer: Answer, values: Json) -> Answer:
    """A person's value outranks the teacher's."""
    fields = fields_in(answer)
    for name, value in values.items():
        if name not in fields or fields[name].source != "given":
            fields[name] = given(value, by_teacher=True)
    return answer_of(fields)
