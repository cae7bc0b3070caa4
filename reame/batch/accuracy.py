"""Measures a job's answers against the known right ones, and finds how far to trust the others."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from reame.batch.question import Question
from reame.batch.results import Result
from reame.decide import thresholds
from reame.decide.checking.agreement import agree
from reame.decide.checking.document import plain
from reame.decide.checking.shapes import Shape
from reame.files.rows import listed

_BANDS = (0.95, 0.8, 0.5, 0)
_MOST_SHOWN = 5
_NEARLY_ALL = 0.9
_LEAST_ALIKE = 10
# An answer that nearly all rows have is among the first so many different ones, in all but odd jobs.
_MOST_COUNTED = 1000


class FieldAccuracy:
    """Of one field, over all rows. `column` holds its right answers, if any does."""

    def __init__(self, question: Question, name: str, column: str | None) -> None:
        self.name = name
        self._column = column
        self._labels = list(question.labels)
        self._given: Counter[int] = Counter()
        """By the hash of their text."""
        self._commonest = ""
        self._answers = 0
        self._known: list[tuple[float | None, bool]] = []
        self._unflagged: list[tuple[float, bool]] = []
        """Those of the known that only their confidence could bring to review."""
        self._confused: Counter[tuple[str, str]] = Counter()
        self._strangers: set[str] = set()
        self.has_confidences = False

    def add(self, result: Result) -> None:
        """A wrong answer is marked as one."""
        value = result.values.get(self.name)
        if value:
            self._answers += 1
            self.has_confidences |= value.confidence is not None
            self._count(value.text)
        if (expected := result.row.entry.expected.get(self.name)) is None:
            return
        label = self._label(expected)
        if self._labels and label is None:
            self._strangers.add(expected)
        is_right = value is not None and (
            value.text == label if self._labels else agree(value.text, expected)
        )
        self._known.append((value.confidence if value else None, is_right))
        if value and value.confidence is not None and not value.is_flagged:
            self._unflagged.append((value.confidence, is_right))
        if not is_right:
            self._confused[label or expected, value.text if value else "(error)"] += 1
            if value:
                result.doubt(f"{self.name} should be {expected or 'empty'}", 0)

    def threshold(self, precision: float) -> thresholds.Threshold:
        unchecked = thresholds.UNCHECKED_LABEL if self._labels else thresholds.UNCHECKED_FIELD
        return thresholds.fit(self._unflagged, precision, unchecked)

    def report(self, precision: float | None = None) -> Iterator[str]:
        """With a `precision`, it ends on the threshold for that."""
        if self._column is None:
            return
        if not self._known:
            yield f"No row has anything in {self._column!r}, so the accuracy is unknown."
            return
        yield f"Accuracy against {self._column!r}: {_share([is_right for _, is_right in self._known])}"
        if self._strangers:
            yield f"Expected, but not among the labels: {listed(sorted(self._strangers)[:_MOST_SHOWN])}"
        if self._confused:
            yield "Most confused:"
        for (expected, given), count in self._confused.most_common(_MOST_SHOWN):
            yield f"  {count:4}  {listed([expected])} taken for {listed([given])}"
        if self.has_confidences:
            yield "Accuracy by confidence:"
            yield from self._by_confidence()
            yield from self._on_threshold(precision) if precision else ()

    def sameness(self) -> Iterator[str]:
        count = self._given[hash(self._commonest)]
        all_right = len(self._known) >= thresholds.LEAST_KNOWN and not self._confused
        if self._commonest and count >= max(_LEAST_ALIKE, _NEARLY_ALL * self._answers) and not all_right:
            yield (
                f"{self.name!r} is {listed([self._commonest])} in {count:,} of {self._answers:,} rows. "
                "Unless the rows are that alike, the model is not telling them apart."
            )

    def _count(self, text: str) -> None:
        if hash(text) in self._given or len(self._given) < _MOST_COUNTED:
            self._given[hash(text)] += 1
            if self._given[hash(text)] > self._given[hash(self._commonest)]:
                self._commonest = text

    def _by_confidence(self) -> Iterator[str]:
        bands: dict[float, list[bool]] = {low: [] for low in _BANDS}
        for confidence, is_right in self._known:
            if confidence is not None:
                bands[next(low for low in _BANDS if confidence >= low)].append(is_right)
        for low, high in zip(_BANDS, (1, *_BANDS), strict=False):
            if bands[low]:
                yield f"  {low:.2f} to {high:.2f}  {_share(bands[low])}"

    def _on_threshold(self, precision: float) -> Iterator[str]:
        least, is_checked = self.threshold(precision)
        if least == math.inf:
            yield f"No confidence makes {precision:.0%} right, so every row is to be checked."
        elif is_checked:
            passed = [is_right for confidence, is_right in self._unflagged if confidence >= least]
            yield f"Rows below {least:.2f} are to be checked. Of the others, {_share(passed)} are right."

    def _label(self, expected: str) -> str | None:
        """The one that is spelt most like it, since `A` and `A-`, or `1.1` and `1.10`, may both be labels."""
        for spelling in (str, plain):
            for label in self._labels:
                if spelling(label) == spelling(expected):
                    return label
        return next((label for label in self._labels if agree(label, expected)), None)


class Accuracy:
    def __init__(self, question: Question, columns: Mapping[str, str], precision: float) -> None:
        """`columns` names the one with the right answers, for each field that has one."""
        self._fields = [FieldAccuracy(question, name, columns.get(name)) for name in question.fields]
        self._shape = Shape.of(question.schema or {})
        self._precision = precision

    def add(self, result: Result) -> None:
        for field in self._fields:
            field.add(result)

    def thresholds(self) -> dict[str, float]:
        return {field.name: field.threshold(self._precision).least for field in self._fields}

    def report(self) -> list[str]:
        return [line for field in self._fields for line in field.report(self._precision)]

    def warnings(self) -> Iterator[str]:
        for field in self._fields:
            if not self._shape.field(field.name).is_constant:
                yield from field.sameness()
        unchecked = [
            field.name
            for field in self._fields
            if field.has_confidences and not field.threshold(self._precision).is_checked
        ]
        if unchecked:
            which = f" of {listed(unchecked)}" if len(unchecked) < len(self._fields) else ""
            yield (
                f"The confidences{which} are unchecked, so a row that is not listed may still be wrong. "
                f"Fill in the right answers of {thresholds.LEAST_KNOWN} rows or more: --expect COLUMN "
                "checks against them, and --learn COLUMN learns from them, which is far more accurate "
                "(docs/tasks.md)."
            )


def _share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.0%} ({sum(outcomes)} of {len(outcomes)})"
