"""Compares a task's answers with the right ones that --expect names."""

from collections import Counter
from collections.abc import Iterator, Mapping

from reame.answer import FieldAnswer
from reame.batch.accuracy import FieldAccuracy
from reame.batch.question import Question, as_text
from reame.batch.results import Result, Value
from reame.decide.checking.agreement import agree


class Comparison:
    """Holds answers against right ones. `columns` names the column of those, for each field."""

    def __init__(self, question: Question, columns: Mapping[str, str]) -> None:
        self._fields = [_FieldComparison(question, name, column) for name, column in columns.items()]

    def add(self, result: Result, answers: Mapping[str, FieldAnswer]) -> None:
        for field in self._fields:
            field.add(result, answers)

    def report(self) -> Iterator[str]:
        for field in self._fields:
            yield from field.report()


class _FieldComparison:
    def __init__(self, question: Question, name: str, column: str) -> None:
        self._name = name
        self._accuracy = FieldAccuracy(question, name, column)
        self._sure: Counter[bool] = Counter()
        """By whether they were right."""
        self._examples = 0

    def add(self, result: Result, answers: Mapping[str, FieldAnswer]) -> None:
        if (expected := result.row.entry.expected.get(self._name)) is None:
            return
        if (found := answers.get(self._name)) and found.source == "given":
            self._examples += 1
            return
        value = Value(as_text(found.value), found.confidence) if found else Value("")
        self._accuracy.add(Result(result.row, values={self._name: value}))
        if found and found.sure and found.source == "learned":
            self._sure[agree(value.text, expected)] += 1

    def report(self) -> Iterator[str]:
        yield from self._accuracy.report()
        if count := self._sure.total():
            right = self._sure[True]
            yield f"Of the sure answers, {right / count:.0%} are right ({right} of {count})."
        if self._examples:
            yield f"Not counted, since they are among the examples: {self._examples:,}."
