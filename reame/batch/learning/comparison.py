"""What --expect does for a task."""

from collections import Counter
from collections.abc import Iterator, Mapping

from reame.answer import FieldAnswer
from reame.batch.accuracy import Accuracy, agree
from reame.batch.learning.defining import Defined
from reame.batch.question import Question, as_text
from reame.batch.results import Result
from reame.batch.template import Template
from reame.errors import ConfigError
from reame.files.rows import column_key, listed, matching


def compared_field(defined: Defined, column: str) -> str:
    """The field that --expect checks: the one that its column is named after, or else the only one."""
    alike = [name for name in defined.fields if column_key(name) in column_key(column)]
    if len(found := matching(column, defined.fields) or alike or defined.fields) > 1:
        raise ConfigError(f"Name the column of --expect after the field that it checks: {listed(found)}.")
    return found[0]


class Comparison:
    """Holds one field's answers against a column of right ones."""

    def __init__(self, template: Template, name: str, column: str) -> None:
        self._name = name
        self._accuracy = Accuracy(
            Question(template=template, schema={"properties": {name: {}}}, defaults={}), column
        )
        self._sure: Counter[bool] = Counter()
        """By whether they were right."""
        self._examples = 0

    def add(self, result: Result, answers: Mapping[str, FieldAnswer]) -> None:
        if (found := answers.get(self._name)) and found.source == "given":
            self._examples += 1
            return
        value, confidence = (found.value, found.confidence) if found else (None, None)
        self._accuracy.add(Result(result.row, parsed={self._name: value}, confidence=confidence))
        is_right = agree(as_text(value), result.row.entry.expected)
        if found and found.sure and found.source == "learned":
            self._sure[is_right] += 1

    def report(self) -> Iterator[str]:
        yield from self._accuracy.report()
        if count := self._sure.total():
            right = self._sure[True]
            yield f"Of the sure answers, {right / count:.0%} are right ({right} of {count})."
        if self._examples:
            yield f"Not counted, since they are among the examples: {self._examples:,}."
