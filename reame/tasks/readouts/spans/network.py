"""Scores every run of words as a field's value.

A run's score is the sum of its first word's start score, its last word's end score, and each word's inside
score. "Absent" has a score too. All are linear in the states and traits of the words near by.
"""

from dataclasses import dataclass

import numpy as np

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.spans.words import Words

# A causal model has not yet seen what follows a word, so the later words' states count too.
_OFFSETS = (-1, 0, 1, 2, 4)
_INSIDE, _WHOLE, _MEAN = range(2 * len(_OFFSETS), 2 * len(_OFFSETS) + 3)
COLUMNS = _MEAN + 1
_INSIDE_WEIGHT = 0.3  # It is summed over many words, and would otherwise learn much faster than the rest.
NEVER = -1e4
_BEFORE, _AFTER = ("before",) * 3, ("after",) * 3


@dataclass(frozen=True)
class Rows:
    """A text has a row for what comes before it, one for each word, and one for the passage's end."""

    tokens: Array
    """The token whose state stands for each row: a word's last, which has seen all of the word."""
    traits: list[tuple[str, ...]]
    is_bound: Array
    """Whether a value may begin or end there."""

    @staticmethod
    def of(words: Words, offsets: Array, start: int) -> "Rows":
        ends = start + np.array([0, *(end for _, end in words.spans)])
        tokens = np.searchsorted(np.maximum.accumulate(offsets[:, 0]), ends) - 1
        return Rows(
            np.append(tokens.clip(min=0), len(offsets) - 1),
            [_BEFORE, *words.traits(), _AFTER],
            np.array([False, *(words.text[first] != "\n" for first, _ in words.spans), False]),
        )


@dataclass(frozen=True)
class Scores:
    """Arrays are by text and row, and then by whatever the columns were: fields, and fits of each.

    The run from row i to row j scores `opens[i] + closes[j]`.
    """

    opens: Array
    closes: Array
    absent: Array

    @staticmethod
    def of(columns: Array, is_bound: Array, lengths: Array) -> "Scores":
        """`columns` is [texts, rows, COLUMNS, heads], and is zero past each text's length."""
        starts, ends = (np.zeros(columns[:, :, 0].shape) for _ in range(2))
        for index, offset in enumerate(_OFFSETS):
            here, there = _shifted(offset)
            starts[:, here] += columns[:, there, index]
            ends[:, here] += columns[:, there, len(_OFFSETS) + index]
        inside = _INSIDE_WEIGHT * columns[:, :, _INSIDE].astype(np.float64)
        through, barred = inside.cumsum(axis=1), np.where(is_bound, 0, NEVER)[:, :, None]
        whole = columns[np.arange(len(lengths)), lengths - 1, _WHOLE]
        absent = whole + columns[:, :, _MEAN].sum(axis=1) / lengths[:, None]
        return Scores(starts - through + inside + barred, ends + through + barred, absent)

    def by_end(self) -> Array:
        """The logarithm of the summed weight of the runs that end at each row."""
        weights: Array = np.logaddexp.accumulate(self.opens, axis=1) + self.closes
        return weights

    def by_start(self) -> Array:
        weights: Array = np.logaddexp.accumulate(self.closes[:, ::-1], axis=1)[:, ::-1] + self.opens
        return weights

    def gradient(self, lengths: Array) -> Array:
        """Takes these as the gradient of scores, and gives that of the columns that they were made of."""
        texts, rows, heads = self.opens.shape
        columns = np.zeros((texts, rows, COLUMNS, heads), np.float32)
        for index, offset in enumerate(_OFFSETS):
            here, there = _shifted(offset)
            columns[:, there, index] = self.opens[:, here]
            columns[:, there, len(_OFFSETS) + index] = self.closes[:, here]
        columns[:, :, _INSIDE] = _INSIDE_WEIGHT * ((self.opens - self.closes).cumsum(axis=1) + self.closes)
        columns[np.arange(texts), lengths - 1, _WHOLE] = self.absent
        columns[:, :, _MEAN] = (self.absent / lengths[:, None])[:, None]
        return columns


def _shifted(offset: int) -> tuple[slice, slice]:
    """The rows that have a row at this offset, and those rows."""
    return (
        (slice(-offset, None), slice(offset)) if offset < 0 else (slice(-offset or None), slice(offset, None))
    )
