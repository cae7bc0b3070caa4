"""Takes a job that learns through its steps, and tells the terminal of each."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path

from reame.batch.answer_log import open_answer_log
from reame.batch.arguments import Arguments
from reame.batch.learning.comparison import Comparison
from reame.batch.learning.defining import Defined, TaskFlags, define
from reame.batch.learning.delivery import Delivery
from reame.batch.learning.example_files import read_examples
from reame.batch.learning.keeping import KeptTask
from reame.batch.learning.lessons import FilledRow, Lessons
from reame.batch.learning.reports import counted, first_few
from reame.batch.learning.rows import RowReader
from reame.batch.learning.sheet import Sheet
from reame.batch.learning.teacher import Teacher, TeacherFlags
from reame.batch.learning.teaching import is_ready
from reame.batch.plan import planning
from reame.batch.question import Question
from reame.batch.resuming import claiming, clean_up
from reame.batch.store import JobStore, add_tags
from reame.batch.tally import rows
from reame.batch.truths import truths_for
from reame.cli import terminal
from reame.cli.batch.answering import Answering
from reame.cli.batch.learning_flags import Learning
from reame.cli.batch.places import Place
from reame.cli.task.teaching import note_lessons
from reame.config import Settings
from reame.config.home import home
from reame.errors import ConfigError
from reame.files.folders import path_tags
from reame.files.inputs import Input
from reame.files.rows import Json, listed
from reame.memory.ownership import hash_tag
from reame.tasks.readouts import most_varied

# The rows to fill in first are picked from so many, taken at random.
_CANDIDATES = 5000


def run_learning(
    arguments: Arguments,
    learning: Learning,
    teacher: TeacherFlags | None,
    settings: Settings,
    *,
    server: str | None,
    ray: str | None,
) -> bool:
    """Says whether every row and every example could be used."""
    store = JobStore(home())
    with ExitStack() as stack:
        place = Place(settings, learning.task, server=server, ray=ray)
        steps = _Steps(stack, arguments, place, Teacher(teacher) if teacher else None)
        files = stack.enter_context(arguments.claiming_files())
        steps.read(learning)
        if files.output and not arguments.sample:
            files.output.check_room(len(steps.sheet))
        folder = stack.enter_context(claiming(store, arguments))
        add_tags(folder, map(hash_tag, chain(arguments.tags, *map(path_tags, learning.examples))))
        delivery = steps.answer(steps.teach(folder.name), folder)
        tally = delivery.write(files)
        store.update(folder.name, lambda unchanged: unchanged)
    for line in [*tally.accuracy, *steps.forecast]:
        print(line, flush=True)
    is_whole = steps.is_whole and not tally.failed
    clean_up(store, folder.name, settings, is_finished=is_whole and not (arguments.sample or steps.is_open))
    for line in chain(delivery.summary(), tally.summary(arguments), steps.advice(delivery)):
        terminal.note(line)
    return is_whole


class _Steps:
    sheet: Sheet
    _defined: Defined
    _task: KeptTask

    def __init__(self, stack: ExitStack, arguments: Arguments, place: Place, teacher: Teacher | None) -> None:
        self._stack = stack
        self._arguments = arguments
        self._place = place
        self._teacher = teacher
        self._examples: list[FilledRow] = []
        self._comparison: Comparison | None = None
        self.forecast: list[str] = []
        self.is_whole = True
        self.is_open = False
        """Whether another run could ask the teacher for more."""

    def read(self, learning: Learning) -> None:
        """All that is wrong with the files is found here, before anything is stored or downloaded."""
        arguments = self._arguments
        flags = TaskFlags(
            learn=learning.columns,
            prompt=arguments.prompt,
            schema=arguments.sampling.get("schema"),
            labels=arguments.sampling.get("labels", ()),
            precision=learning.precision,
            system=arguments.system,
        )
        known = self._place.definition(may_be_new=bool(flags.learn or flags.schema))
        source = arguments.input([], terminal.note)
        source.skip = {*source.skip, *(path.resolve() for path in learning.examples)}
        self._defined = defined = define(known, flags, source)
        schema: Json = {"properties": {name: {} for name in defined.fields}}
        question = Question(template=defined.template, schema=schema, defaults={})
        truths = truths_for(question, arguments, terminal.note)
        if truths.fields:
            self._comparison = Comparison(question, truths.fields)
        reader = RowReader(source, defined.template, defined.fields, truths=truths)
        plan = self._stack.enter_context(planning(reader.rows()))
        self.sheet = Sheet(reader, plan, defined, truths.columns, arguments.sample)
        for warning in truths.warnings():
            terminal.note(warning)
        if guesses := reader.cells.guesses:
            terminal.note(f"Answering anew what Reame had guessed in the input: {counted(guesses, 'cell')}.")
        columns = [*plan.columns, *self._read_examples(learning.examples, reader.folder)]
        if learning.examples or not reader.folder:  # A folder has no columns to add one to.
            defined.check_columns(list(dict.fromkeys(columns)))

    def teach(self, job_id: str) -> Lessons:
        self._task = self._stack.enter_context(self._place.open(self._defined.changes, job_id))
        lessons = Lessons(self._task, [*self._examples, *self.sheet.filled()])
        note_lessons(lessons, lessons.teach(), self._place.name)
        if self.sheet.held_out and not (lessons.examples or self._teacher):
            raise ConfigError(
                f"--expect tests on the rows that have {listed(self._arguments.expect)}, which leaves none "
                "to learn from. Add --examples, or a --sample of fewer rows. Without --expect, Reame says "
                "what accuracy to expect."
            )
        return lessons

    def answer(self, lessons: Lessons, folder: Path) -> Delivery:
        requests, sample = self.sheet.requests(lessons), self._arguments.sample
        first = next(requests, None)
        plan = self._stack.enter_context(planning(chain([first], requests))) if first else None
        delivery = Delivery(self.sheet, lessons, self._comparison)
        can_answer = bool(lessons.examples or self._teacher or self._task.definition().json_schema)
        if can_answer:
            if self._teacher:
                self._teacher.choose_model()
            with self._place.worker(self._task, self._arguments.tags[0]) as worker:
                answering = Answering(self._arguments, self._task, worker, self._teacher, delivery)
                if not answering.fit():
                    self.is_whole = False
                elif plan:
                    log = open_answer_log(folder, answering.key(plan))
                    answering.compute(plan, self._stack.enter_context(log))
            self.forecast, self.is_open = answering.forecast, answering.is_open
        elif plan and sample:
            plan.keep_sample(sample)
        if plan and sample:
            delivery.only = {planned.entry.fields["number"] for planned in plan}
        if plan and not (delivery.report and delivery.report.examples and is_ready(delivery.report)):
            texts = [request.body["text"] for request in islice(plan.requests(), _CANDIDATES)]
            delivery.varied = [texts[index] for index in most_varied(texts)]
        return delivery

    def advice(self, delivery: Delivery) -> Iterator[str]:
        review, name = self._arguments.review, self._place.name
        path = shlex.quote(str(review))
        how = f"run: reame task teach {name} {path}" if name else f"run again with --examples {path}"
        how += "" if name else " and another --review"
        if review and delivery.varied:
            yield f"Fill in the first {rows(len(delivery.varied))} of {review}, the most varied. Then {how}"
        elif review and delivery.unsure:
            yield f"There, correct what is wrong, and put an x in 'checked' where a row is right. Then {how}"

    def _read_examples(self, paths: Sequence[Path], documents: Path | None) -> Iterator[str]:
        """Yields the files' columns."""
        for path in paths:
            if path.resolve() in self._arguments.written:
                raise ConfigError(f"{path} has examples, and would be overwritten. Write to another name.")
            if path.resolve() == self._arguments.path.resolve():
                raise ConfigError(f"{path} is the input, whose filled rows are examples without --examples.")
            source = Input(path, note=partial(_note_of, path))
            found = read_examples(source, self._defined.template, self._defined.fields, documents)
            self._examples += found.filled + found.blank
            if found.errors:
                self.is_whole = False
                terminal.note(
                    first_few(f"reame: {rows(len(found.errors))} of {path} cannot be used.", found.errors)
                )
            yield from found.columns


def _note_of(path: Path, note: str) -> None:
    terminal.note(f"{path.name}: {note}")
