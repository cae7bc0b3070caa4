"""The two kinds of job: a prompt for every row, and OpenAI's file of whole requests."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Protocol

from reame.batch import openai_format
from reame.batch.accuracy import Accuracy
from reame.batch.inputs import holds_documents, read_rows
from reame.batch.job import Job
from reame.batch.output import JSON_LINES, writing
from reame.batch.plan import Entry, Plan
from reame.batch.results import Layout, judge
from reame.batch.review import reviewing
from reame.batch.rows import Json, listed
from reame.batch.task import Task
from reame.batch.template import Template
from reame.batch.work import ENDPOINTS
from reame.cli import terminal
from reame.cli.batch.asked import Asked
from reame.cli.batch.tally import Tally
from reame.errors import ConfigError

# Enough to get past a few bad lines at the top.
_PEEKED_ROWS = 20
# Of English, roughly. It only puts a cost in the unit that people know.
_CHARACTERS_A_TOKEN = 4


class Kind(Protocol):
    def entries(self) -> Iterator[Entry]: ...

    def advise(self, plan: Plan) -> None:
        """Says what is worth knowing before the night."""

    def deliver(self, plan: Plan, job: Job) -> Tally: ...


def kind_of(asked: Asked) -> Kind:
    if asked.prompt is not None:
        return Prompted(asked, asked.prompt)
    if holds_documents(asked.path):
        return Prompted(asked, "{text}")
    first = list(islice(read_rows(asked.path, []), _PEEKED_ROWS))
    if any(map(openai_format.is_request, first)):
        return Requests(asked)
    if not (lengths := {name: len(str(value)) for row in first for name, value in row.fields.items()}):
        raise ConfigError("The input has no rows.")
    wordiest = max(lengths, key=lengths.__getitem__)
    raise ConfigError(
        f'Say what to ask of each row, as in --prompt "Tag: {{{wordiest[:60]}}}". '
        f"The columns are: {listed(lengths)}."
    )


class Prompted:
    def __init__(self, asked: Asked, prompt: str) -> None:
        self._asked = asked
        defaults: Json = asked.sampling | {"user": asked.tags[0]}
        self._task = Task(
            template=Template(prompt),
            system=asked.system,
            labels=defaults.pop("labels", ()),
            schema=defaults.pop("schema", None),
            conclave=defaults.pop("conclave", 1),
            defaults=defaults,
            expect=asked.expect,
        )
        self._accuracy = None if asked.expect is None else Accuracy(self._task, asked.expect)

    def entries(self) -> Iterator[Entry]:
        rows = read_rows(self._asked.path, self._task.columns, skip=self._asked.written)
        return map(self._task.entry, rows)

    def advise(self, plan: Plan) -> None:
        for name, column in Layout(self._task, plan.columns).renamed.items():
            terminal.note(f"A column {name!r} is there already, so the new one is {column!r}.")
        better, moved = self._task.template.cached_order()
        if moved:
            share = moved / (moved + plan.document_characters / len(plan))
            shown = "\n".join(f"    {line}" for line in better.splitlines())
            terminal.note(
                f"Fixed text follows the prompt's first column, so every row computes it again: about "
                f"{-(-moved // _CHARACTERS_A_TOKEN)} tokens, or {share:.0%} of a row's new text. "
                f"In this order it would be cached:\n{shown}"
            )

    def deliver(self, plan: Plan, job: Job) -> Tally:
        asked, layout, tally = self._asked, Layout(self._task, plan.columns), Tally()
        with ExitStack() as files:
            review = asked.review and files.enter_context(reviewing(asked.review, layout))
            write = asked.output and files.enter_context(writing(asked.output, layout.columns))
            for row, answer in job.outcomes():
                result = judge(self._task, row, answer)
                tally.add(row.number, result.error, is_doubtful=bool(result.doubts))
                if write:
                    write(layout.record(result))
                if review:
                    review(result)
                if self._accuracy:
                    self._accuracy.add(result)
        if self._accuracy:
            print(*self._accuracy.report(), sep="\n")
        return tally


class Requests:
    def __init__(self, asked: Asked) -> None:
        self._asked = asked
        for_rows = {"system": asked.system, "review": asked.review, "expect": asked.expect}
        for_rows |= {name: asked.sampling.get(name) for name in ("labels", "schema")}
        if stray := [name for name, value in for_rows.items() if value is not None]:
            raise ConfigError(
                f"--{stray[0]} does not apply to OpenAI's format, whose lines are whole requests."
            )
        if asked.output and asked.output.suffix.lower() not in JSON_LINES:
            raise ConfigError(
                "The answers to OpenAI's format are JSON Lines, so the output must end in .jsonl."
            )

    def entries(self) -> Iterator[Entry]:
        defaults = self._asked.sampling | {"user": self._asked.tags[0]}
        return openai_format.entries(read_rows(self._asked.path, []), defaults, ENDPOINTS)

    def advise(self, plan: Plan) -> None:
        pass

    def deliver(self, plan: Plan, job: Job) -> Tally:
        tally = Tally()
        with ExitStack() as files:
            write = self._asked.output and files.enter_context(writing(self._asked.output, []))
            for row, answer in job.outcomes():
                line = openai_format.response(row, answer)
                tally.add(row.number, line["error"]["message"] if line["error"] else "")
                if write:
                    write(line)
        return tally
