"""A task's report in words."""

from collections.abc import Iterator, Sequence

from reame.batch.learning.defining import PROMPT
from reame.files.rows import listed
from reame.tasks.report import FieldReport, Report, Summary

_KINDS = {
    "label": "one label",
    "tags": "several tags",
    "value": "a value copied from the text",
    "list": "a list of values copied from the text",
    "generated": "generated text",
}
_MOST_SHOWN = 5


def counted(count: int, what: str) -> str:
    return f"{count:,} {what}{'s' * (count != 1)}"


def first_few(heading: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_SHOWN:,} more."] * (len(lines) > _MOST_SHOWN)
    return "\n  ".join([heading, *lines[:_MOST_SHOWN], *more])


def field_lines(report: Report, *, with_settings: bool = False) -> Iterator[str]:
    for name, field in report.fields.items():
        if field.problem:
            yield field.problem
            continue
        how = "learned from" if field.source == "learned" else "answered by the prompted model, with"
        examples = counted(field.examples, "example")
        yield f"{name!r} is {_KINDS[field.kind]}, {how} {examples}. {_outlook(field)}"
        if with_settings and field.layer is not None:
            yield f"  Layer {field.layer}, penalty {field.penalty:.3g}, features: {field.features}."


def table_row(summary: Summary) -> list[str]:
    fitted = summary.report.fields if summary.report else {}
    accuracies = {
        name: f" ({each.accuracy:.0%})" for name, each in fitted.items() if each.accuracy is not None
    }
    fields = ", ".join(name + accuracies.get(name, "") for name in summary.definition.fields)
    return [summary.name, f"{summary.examples:,}", f"{summary.model_labelled:,}", fields]


def summary_lines(summary: Summary) -> Iterator[str]:
    definition, report = summary.definition, summary.report
    examples = (
        f"{counted(summary.examples, 'example')}, of which {summary.model_labelled:,} are model-labelled"
    )
    yield f"The task {summary.name!r} has {examples}. Its version is {summary.version}."
    yield f"Fields: {listed(definition.fields) or 'none yet'}"
    if prompt := definition.metadata.get(PROMPT):
        yield f"Prompt: {prompt!r}"
    if definition.instruction:
        yield f"Instruction: {definition.instruction!r}"
    yield f"Precision of sure answers: {definition.precision:g}"
    if answers := sum(period.answers for period in summary.history):
        sure = sum(period.sure for period in summary.history)
        yield f"Answers: {answers:,}, of which {sure / answers:.0%} were sure"
    if report is None:
        yield "It is fitted when it is next asked, and its accuracy is known from then on."
        return
    since = ", before it was last taught" * (report.version != summary.version)
    yield f"\nAs fitted on {report.model}{since}:"
    yield from field_lines(report, with_settings=True)
    if report.doubts:
        yield "\nExamples that may be wrong:"
        yield from (f"{each.example} {each.text[:60]!r}: {each.message}" for each in report.doubts)


def _outlook(field: FieldReport) -> str:
    if field.accuracy is None:
        return "Its accuracy is unknown, so nothing is sure."
    sure = f"{field.sure_share:.0%} sure" if field.sure_share else "none sure"
    can_improve = not field.sure_share and field.source == "learned"
    hint = " More examples or a lower --precision would change that." * can_improve
    return f"Expect {field.accuracy:.0%} right, and {sure}.{hint}"
