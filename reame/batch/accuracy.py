"""Holds answers against a column of right ones."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from reame.batch.question import Question, as_text
from reame.batch.results import LEAST_CONFIDENCE, Result
from reame.decide.checking import dates, numbers
from reame.decide.checking.document import plain
from reame.decide.checking.shapes import Shape
from reame.errors import ConfigError
from reame.files.rows import column_key, listed, matching

_BANDS = (0.95, LEAST_CONFIDENCE, 0.5, 0)
_MOST_SHOWN = 5


class Accuracy:
    def __init__(self, question: Question, column: str) -> None:
        if matching(column, question.template.columns):
            raise ConfigError(f"The prompt shows {column!r} to the model, so --expect would prove nothing.")
        self._column = column
        self._labels = question.labels
        self._field = _compared_field(question, column)
        self._rows: Counter[float | None] = Counter()
        """By the band of their confidence."""
        self._right: Counter[float | None] = Counter()
        self._confused: Counter[tuple[str, str]] = Counter()
        self._strangers: set[str] = set()

    def add(self, result: Result) -> None:
        if not (expected := result.row.entry.expected):
            return
        label = self._label(expected)
        if self._labels and label is None:
            self._strangers.add(expected)
        band = None if result.confidence is None else next(b for b in _BANDS if result.confidence >= b)
        given = self._given(result)
        self._rows[band] += 1
        if not result.error and (given == label if self._labels else agree(given, expected)):
            self._right[band] += 1
        else:
            self._confused[label or expected, given] += 1

    def report(self) -> Iterator[str]:
        if not self._rows:
            yield f"No row has anything in {self._column!r}, so the accuracy is unknown."
            return
        yield f"Accuracy against {self._column!r}: {_share(self._right.total(), self._rows.total())}"
        if self._strangers:
            yield f"Expected, but not among the labels: {listed(sorted(self._strangers)[:_MOST_SHOWN])}"
        if self._confused:
            yield "Most confused:"
        for (expected, given), count in self._confused.most_common(_MOST_SHOWN):
            yield f"  {count:4}  {listed([expected])} taken for {listed([given])}"
        if self._rows.keys() - {None}:
            yield "Accuracy by confidence:"
        for low, high in zip(_BANDS, (1, *_BANDS), strict=False):
            if self._rows[low]:
                yield f"  {low:.2f} to {high:.2f}  {_share(self._right[low], self._rows[low])}"

    def _label(self, expected: str) -> str | None:
        """The one that is spelt most like it, since `A` and `A-`, or `1.1` and `1.10`, may both be labels."""
        for spelling in (str, plain):
            for label in self._labels:
                if spelling(label) == spelling(expected):
                    return label
        return next((label for label in self._labels if agree(label, expected)), None)

    def _given(self, result: Result) -> str:
        if result.error:
            return "(error)"
        if self._field and isinstance(result.parsed, dict):
            return as_text(result.parsed.get(self._field))
        return as_text(result.added["output"] if result.parsed is None else result.parsed)


def _compared_field(question: Question, column: str) -> str | None:
    fields = Shape.of(question.schema or {}).field_names
    if len(candidates := matching(column, fields) or fields) > 1:
        raise ConfigError(f"Name the column of --expect after the field that it checks: {listed(fields)}.")
    return candidates[0] if candidates else None


def agree(given: str, expected: str) -> bool:
    return not _meanings(given).isdisjoint(_meanings(expected))


def _meanings(text: str) -> set[Decimal] | set[dates.Day] | set[str]:
    text = plain(text).removesuffix(".")
    # A dash at either end is a sign, as in "-5 EUR" or "A-", and not spacing.
    signs = "-" * text.startswith("-"), "-" * text.endswith("-")
    return numbers.readings(text) or dates.readings(text) or {column_key(text).join(signs)}


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} ({part} of {whole})"
