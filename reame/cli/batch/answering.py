"""Fits a job's task and computes its rows, perhaps with a teacher, and tells the terminal of each step."""

from dataclasses import dataclass, field
from importlib import metadata

from reame.batch.answer_log import AnswerLog
from reame.batch.arguments import Arguments
from reame.batch.job import Job
from reame.batch.learning.delivery import Delivery
from reame.batch.learning.keeping import KeptTask
from reame.batch.learning.reports import counted, field_lines, first_few
from reame.batch.learning.teacher import Teacher
from reame.batch.learning.teacher_form import TeacherForm
from reame.batch.learning.teaching import Teaching, is_ready, version_before_teaching
from reame.batch.learning.workers import TaskWorker
from reame.batch.plan import JobPlan
from reame.batch.tally import rows
from reame.cli import terminal
from reame.cli.batch.steps import compute
from reame.files.rows import listed
from reame.memory.ownership import digest
from reame.tasks.report import Report

_MOST_LABELS_SHOWN = 20


@dataclass
class Answering:
    """It gives `delivery` its report and its answers."""

    arguments: Arguments
    task: KeptTask
    worker: TaskWorker
    teacher: Teacher | None
    delivery: Delivery
    forecast: list[str] = field(default_factory=list)
    is_open: bool = False
    """Whether another run would ask the teacher for more."""

    def fit(self) -> bool:
        """Says whether rows can be answered."""
        if self.teacher and not self.delivery.lessons.examples:
            terminal.note("The teacher answers every row at first.")
            return True
        self._tell(report := self.worker.report())
        return is_ready(report) or self.teacher is not None

    def key(self, plan: JobPlan) -> str:
        """Changes with whatever shapes the answers."""
        if self.teacher:
            version = [version_before_teaching(self.task, plan), self.teacher.name]
        else:
            version = [self.task.summary().version]
        return f"task {digest(self.worker.model, metadata.version('reame'), *version).hex()}"

    def compute(self, plan: JobPlan, answers: AnswerLog) -> None:
        self.delivery.answers = answers
        job = whole = Job(plan, answers)
        if sample := self.arguments.sample:
            plan.keep_sample(sample)
            job = Job(plan, answers)
        outside_sample = whole.requests_left - job.requests_left
        if self.teacher:
            self._compute_with(self.teacher, job, plan, answers)
        else:
            compute(job, self.worker)
        if sample:
            count, left = (
                len(self.delivery.sheet),
                terminal.duration(outside_sample * job.seconds_a_request()),
            )
            self.forecast = [f"The whole job has {rows(count)}, and will take about {left} more."]

    def _compute_with(self, teacher: Teacher, job: Job, plan: JobPlan, answers: AnswerLog) -> None:
        definition, lessons, before = self.task.definition(), self.delivery.lessons, self.delivery.report
        form = TeacherForm(definition, lessons.fields, lessons.examples)
        question = definition.model_dump_json(include={"fields", "json_schema", "instruction"})
        its_answers = answers.of(f"teacher {digest(teacher.name, question).hex()}")
        teaching = Teaching(self.worker, teacher, form, its_answers, self.arguments.tags)
        teaching.recall(plan.requests())
        compute(job, teaching)
        terminal.note(f"The teacher was asked about {rows(teacher.asked)}.")
        if teaching.failed:
            self.is_open, left = True, rows(teaching.failed)
            terminal.note(f"reame: The teacher failed, which leaves {left} to check. {teaching.failure}")
        if labels := form.new_labels[:_MOST_LABELS_SHOWN]:
            terminal.note(f"The teacher has added labels, such as {listed(map(str, labels))}.")
        report = self.worker.report()
        if report.examples and not (before and before.version == report.version):
            self._tell(report)

    def _tell(self, report: Report) -> None:
        self.delivery.report, lessons = report, self.delivery.lessons
        for line in field_lines(report):
            print(line, flush=True)
        if doubts := lessons.doubts(report):
            heading = f"{counted(len(doubts), 'value')} among the examples may be wrong."
            names = lessons.names
            lines = [f"{names[each.example]}: {each.message}" for each in doubts if each.example in names]
            if len(lines) < len(doubts):
                heading += " The review list has this job's, and 'reame task show' a named task's."
            terminal.note(first_few(heading, lines))
