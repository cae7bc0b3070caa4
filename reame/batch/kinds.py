"""The two kinds of job: a prompt for every row, and OpenAI's file of whole requests."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Protocol

from reame.batch import openai_format
from reame.batch.accuracy import Accuracy
from reame.batch.arguments import Arguments
from reame.batch.job import Job
from reame.batch.plan import JobPlan, RowRequest
from reame.batch.question import Question
from reame.batch.results import Layout, judge
from reame.batch.review import reviewing
from reame.batch.tally import Tally
from reame.batch.template import Template
from reame.errors import ConfigError
from reame.files.inputs import holds_documents, read_rows
from reame.files.output import JSON_LINES, writing
from reame.files.rows import Json, listed
from reame.protocol.endpoints import ENDPOINTS

# Enough to get past a few bad lines at the top.
_PEEKED_ROWS = 20
# Of English, roughly. It only puts a cost in the unit that people know.
_CHARACTERS_A_TOKEN = 4


class JobKind(Protocol):
    def entries(self) -> Iterator[RowRequest]: ...

    def advise(self, plan: JobPlan) -> Iterator[str]:
        """What is worth knowing before the night."""

    def deliver(self, plan: JobPlan, job: Job) -> Tally: ...


def kind_of(arguments: Arguments) -> JobKind:
    if arguments.prompt is not None:
        return Prompted(arguments, arguments.prompt)
    if holds_documents(arguments.path):
        return Prompted(arguments, "{text}")
    first = list(islice(read_rows(arguments.path, []), _PEEKED_ROWS))
    if any(map(openai_format.is_request, first)):
        return Requests(arguments)
    if not (lengths := {name: len(str(value)) for row in first for name, value in row.fields.items()}):
        raise ConfigError("The input has no rows.")
    wordiest = max(lengths, key=lengths.__getitem__)
    raise ConfigError(
        f'Say what to ask of each row, as in --prompt "Tag: {{{wordiest[:60]}}}". '
        f"The columns are: {listed(lengths)}."
    )


class Prompted:
    def __init__(self, arguments: Arguments, prompt: str) -> None:
        self._arguments = arguments
        defaults: Json = arguments.sampling | {"user": arguments.tags[0]}
        self._question = Question(
            template=Template(prompt),
            system=arguments.system,
            labels=defaults.pop("labels", ()),
            schema=defaults.pop("schema", None),
            conclave=defaults.pop("conclave", 1),
            defaults=defaults,
            expect=arguments.expect,
        )
        self._accuracy = None if arguments.expect is None else Accuracy(self._question, arguments.expect)

    def entries(self) -> Iterator[RowRequest]:
        rows = read_rows(self._arguments.path, self._question.columns, skip=self._arguments.written)
        return map(self._question.entry, rows)

    def advise(self, plan: JobPlan) -> Iterator[str]:
        for name, column in Layout(self._question, plan.columns).renamed.items():
            yield f"A column {name!r} is there already, so the new one is {column!r}."
        better, moved = self._question.template.cached_order()
        if moved:
            share = moved / (moved + plan.document_characters / len(plan))
            shown = "\n".join(f"    {line}" for line in better.splitlines())
            yield (
                f"Fixed text follows the prompt's first column, so every row computes it again: about "
                f"{-(-moved // _CHARACTERS_A_TOKEN)} tokens, or {share:.0%} of a row's new text. "
                f"In this order it would be cached:\n{shown}"
            )

    def deliver(self, plan: JobPlan, job: Job) -> Tally:
        arguments, layout, tally = self._arguments, Layout(self._question, plan.columns), Tally()
        with ExitStack() as files:
            review = arguments.review and files.enter_context(reviewing(arguments.review, layout))
            write = arguments.output and files.enter_context(writing(arguments.output, layout.columns))
            for row, answer in job.outcomes():
                result = judge(self._question, row, answer)
                tally.add(row.number, result.error, is_doubtful=bool(result.doubts))
                if write:
                    write(layout.record(result))
                if review:
                    review(result)
                if self._accuracy:
                    self._accuracy.add(result)
        if self._accuracy:
            tally.accuracy = list(self._accuracy.report())
        return tally


class Requests:
    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        for_rows = {"system": arguments.system, "review": arguments.review, "expect": arguments.expect}
        for_rows |= {name: arguments.sampling.get(name) for name in ("labels", "schema")}
        if stray := [name for name, value in for_rows.items() if value is not None]:
            raise ConfigError(
                f"--{stray[0]} does not apply to OpenAI's format, whose lines are whole requests."
            )
        if arguments.output and arguments.output.suffix.lower() not in JSON_LINES:
            raise ConfigError(
                "The answers to OpenAI's format are JSON Lines, so the output must end in .jsonl."
            )

    def entries(self) -> Iterator[RowRequest]:
        defaults = self._arguments.sampling | {"user": self._arguments.tags[0]}
        return openai_format.entries(read_rows(self._arguments.path, []), defaults, ENDPOINTS)

    def advise(self, plan: JobPlan) -> Iterator[str]:
        return iter(())

    def deliver(self, plan: JobPlan, job: Job) -> Tally:
        tally = Tally()
        with ExitStack() as files:
            write = self._arguments.output and files.enter_context(writing(self._arguments.output, []))
            for row, answer in job.outcomes():
                line = openai_format.response(row, answer)
                tally.add(row.number, line["error"]["message"] if line["error"] else "")
                if write:
                    write(line)
        return tally
