"""The two kinds of job: a prompt for every row, and OpenAI's file of whole requests."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from typing import Protocol

from reame.batch import openai_format
from reame.batch.accuracy import Accuracy
from reame.batch.arguments import Arguments, Files
from reame.batch.job import Job
from reame.batch.plan import JobPlan, RowRequest
from reame.batch.question import Question, as_text
from reame.batch.results import Layout, judge
from reame.batch.review import reviewing, with_thresholds
from reame.batch.tally import Tally, rows
from reame.batch.template import Template
from reame.batch.truths import truths_for
from reame.decide.thresholds import PRECISION
from reame.errors import ConfigError
from reame.files.folders import tags_within
from reame.files.inputs.delimited import Dialect
from reame.files.outputs import JSON_LINES, Style
from reame.files.rows import Json, Row, listed
from reame.protocol.endpoints import ENDPOINTS
from reame.protocol.requests import Defaults

# Enough to get past a few bad lines at the top.
_PEEKED_ROWS = 20
# Of English, roughly. It only puts a cost in the unit that people know.
_CHARACTERS_A_TOKEN = 4


class JobKind(Protocol):
    def entries(self) -> Iterator[RowRequest]: ...

    def advise(self, plan: JobPlan) -> Iterator[str]:
        """What is worth knowing before the night."""

    def deliver(self, plan: JobPlan, job: Job, files: Files) -> Tally: ...


def kind_of(arguments: Arguments, note: Callable[[str], None]) -> JobKind:
    """`note` is told how the input is read."""
    if arguments.prompt is not None:
        return Prompted(arguments, arguments.prompt, note)
    if (source := arguments.input([], lambda _: None)).holds_documents:
        return Prompted(arguments, "{text}", note)
    with closing(source.rows()) as peeked:
        first = list(islice(peeked, _PEEKED_ROWS))
    if any(map(openai_format.is_request, first)):
        return Requests(arguments, note)
    if not (lengths := {name: len(str(value)) for row in first for name, value in row.fields.items()}):
        raise ConfigError("The input has no rows.")
    wordiest = max(lengths, key=lengths.__getitem__)
    raise ConfigError(
        f'Say what to ask of each row, as in --prompt "Tag: {{{wordiest[:60]}}}". '
        f"The columns are: {listed(lengths)}."
    )


class Prompted:
    def __init__(self, arguments: Arguments, prompt: str, note: Callable[[str], None]) -> None:
        self._arguments = arguments
        defaults: Json = arguments.sampling | {"user": arguments.tags[0]}
        self._question = Question(
            template=Template(prompt),
            system=arguments.system,
            labels=defaults.pop("labels", ()),
            schema=defaults.pop("schema", None),
            conclave=defaults.pop("conclave", 1),
            defaults=defaults,
        )
        self._truths = truths_for(self._question, arguments, note)
        self._input = arguments.input([*self._question.template.columns, *self._truths.columns], note)

    def entries(self) -> Iterator[RowRequest]:
        return map(self._entry, self._input.rows())

    def _entry(self, row: Row) -> RowRequest:
        entry = replace(self._question.entry(row), expected=self._truths.of(row))
        if not self._input.holds_documents:
            return replace(entry, doubt=row.doubt) if row.doubt else entry
        file, folder = row.fields["file"], self._input.path
        sources = tags_within(folder, file) if folder.is_dir() else ()
        return replace(
            entry, doubt=row.doubt, file=file, sources=sources, text=as_text(row.content.get("text"))
        )

    def advise(self, plan: JobPlan) -> Iterator[str]:
        yield from self._truths.warnings()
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

    def deliver(self, plan: JobPlan, job: Job, files: Files) -> Tally:
        layout, tally, dialect = Layout(self._question, plan.columns), Tally(), self._input.dialect
        style = Style(dialect or Dialect(), text_columns=plan.columns if dialect else ())
        accuracy = Accuracy(self._question, self._truths.fields, self._arguments.precision or PRECISION)
        with ExitStack() as stack:
            results = (judge(self._question, row, answer) for row, answer in job.outcomes())
            reviewed = stack.enter_context(with_thresholds(results, accuracy))
            review = files.review and stack.enter_context(reviewing(files.review, layout, style))
            write = files.output and stack.enter_context(files.output.writing(layout.columns, style))
            for result in reviewed:
                tally.add(result.row.name, result.error, is_doubtful=bool(result.doubts))
                if write:
                    write(layout.record(result), marked=bool(result.doubts))
                if review:
                    review(result)
        tally.accuracy, tally.warnings = accuracy.report(), list(accuracy.warnings())
        if files.review and self._question.is_free_text:
            tally.warnings.append(
                "Free text has no confidence, so a row that is not listed may still be wrong. "
                "With --labels, --schema or --best-of, each answer has one."
            )
        return tally


class Requests:
    def __init__(self, arguments: Arguments, note: Callable[[str], None]) -> None:
        self._arguments = arguments
        self._input = arguments.input([], note)
        for_rows: Json = {"system": arguments.system, "review": arguments.review}
        for_rows |= {"expect": arguments.expect or arguments.truths, "precision": arguments.precision}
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
        return openai_format.entries(self._input.rows(), defaults, ENDPOINTS)

    def advise(self, plan: JobPlan) -> Iterator[str]:
        return iter(())

    def deliver(self, plan: JobPlan, job: Job, files: Files) -> Tally:
        tally, guessing = Tally(), 0
        with ExitStack() as stack:
            write = files.output and stack.enter_context(files.output.writing([]))
            for row, line, guessed in openai_format.responses(plan, job, Defaults()):
                guessing += guessed
                tally.add(row.name, line["error"]["message"] if line["error"] else "")
                if write:
                    write(line)
        if guessing:
            tally.warnings.append(
                f"In {rows(guessing)}, a value that may be null was not in the request's text, "
                "and was made null. The reply's `guesses` has what the model wrote."
            )
        return tally
