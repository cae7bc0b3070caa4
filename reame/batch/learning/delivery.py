"""Writes a job's output and review list, and counts how its rows came out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from reame.answer import FieldAnswer
from reame.batch.answer_log import AnswerLog
from reame.batch.arguments import Files
from reame.batch.learning.comparison import Comparison
from reame.batch.learning.lessons import Lessons
from reame.batch.learning.rows import TaskRow
from reame.batch.learning.sheet import Sheet
from reame.batch.learning.workers import fields_in, request_for
from reame.batch.plan import Planned
from reame.batch.results import Result
from reame.batch.review import reviewing
from reame.batch.tally import Tally
from reame.batch.work import Answer
from reame.tasks.examples import example_id
from reame.tasks.report import Report

_SOURCES = {"given": "given", "learned": "learned and sure", "teacher": "from the teacher"}


@dataclass
class Delivery:
    sheet: Sheet
    lessons: Lessons
    comparison: Comparison | None
    report: Report | None = None
    answers: AnswerLog | None = None
    """None if the task has nothing to answer by."""
    varied: Sequence[str] = ()
    """The texts that are best filled in first."""
    only: Collection[int] | None = None
    """The numbers of a sample's rows."""
    unsure: int = 0
    sources: Counter[str] = field(default_factory=Counter)
    """Of the rows that are not to be checked: the least trusted source of each."""

    def write(self, files: Files) -> Tally:
        self._ranks = {text: rank for rank, text in enumerate(self.varied)}
        self._doubts = defaultdict(list, {key: [*each] for key, each in self.lessons.conflicts.items()})
        for doubt in self.lessons.doubts(self.report) if self.report else ():
            self._doubts[doubt.example].append(doubt.message)
        layout, style, tally = self.sheet.layout, self.sheet.style, Tally()
        with ExitStack() as stack:
            review = files.review and stack.enter_context(reviewing(files.review, layout, style))
            write = files.output and stack.enter_context(files.output.writing(layout.columns, style))
            for planned, row in self.sheet:
                if self.only is None or planned.number in self.only:
                    result = self._judge(planned, row)
                    tally.add(planned.name, result.error, is_doubtful=bool(result.doubts))
                    if write:
                        write(layout.record(result), marked=bool(result.doubts))
                    if review:
                        review(result)
            if self.answers:
                self.answers.check_whole()
        tally.accuracy = [*self.comparison.report()] if self.comparison else []
        return tally

    def summary(self) -> Iterator[str]:
        counts = [
            f"{self.sources[source]:,} {words}" for source, words in _SOURCES.items() if self.sources[source]
        ]
        if counts:
            yield f"Rows that need no check: {', '.join(counts)}."

    def _judge(self, planned: Planned, row: TaskRow) -> Result:
        answer = self.answers.get(request_for(row.prompt).key) if self.answers and row.prompt else None
        found, given = fields_in(answer) if answer else {}, self.sheet.given(row, self.lessons)
        result = Result(planned, {"cells": self.sheet.layout.filled(row.fields, fields := found | given)})
        if self.comparison and self.sheet.expected(planned) and row.prompt:
            self.comparison.add(result, found if planned.number in self.sheet.held_out else fields)
        if error := row.error or (answer.error if answer and len(given) < len(self.sheet.fields) else ""):
            result.fail(error)
            return result
        for doubt in self._doubts.get(example_id(row.prompt), ()):
            result.doubt(doubt, 0)
        if row.doubt:
            result.doubt(row.doubt, 0.9)
        if answer:
            self._doubt_fields(result, fields, answer)
        if (rank := self._ranks.pop(row.prompt, None)) is not None:
            result.doubts, result.sureness = ["fill this in first"], rank - len(self.varied) - 1
        if not result.doubts and len(fields) == len(self.sheet.fields):
            self.sources[max((each.source for each in fields.values()), key=[*_SOURCES].index)] += 1
        return result

    def _doubt_fields(self, result: Result, fields: Mapping[str, FieldAnswer], answer: Answer) -> None:
        unsure = [name for name in self.sheet.fields if name not in fields or not fields[name].sure]
        problems = [fields[name].problem for name in unsure if name in fields and fields[name].problem]
        if unsure:
            self.unsure += 1
            least = min(_sureness(fields.get(name)) for name in unsure)
            result.doubt(f"not sure of {', '.join(unsure)}", least)
            result.doubts += map(str, dict.fromkeys(problems))
            if failure := answer.body.get("teacher"):
                result.doubts.append(f"the teacher failed: {failure}")


def _sureness(found: FieldAnswer | None) -> float:
    """A prompted model is never sure, so its doubts say less than a read-out's, and come after them."""
    if not found or found.problem or found.confidence is None:
        return 0
    return 0.9 + 0.1 * found.confidence if found.source == "model" else found.confidence
