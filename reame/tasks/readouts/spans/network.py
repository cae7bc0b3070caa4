"""Scores every run of words as a field's value.

A run's score is the sum of its first word's start score, its last word's end score, and each word's inside
score. "Absent" has a score too. All are linear in the states and traits of the words near by.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.spans.words import Words

# A causal model has not yet seen what follows a word. So later words count too, and the last word of its
# line and of the next.
_OFFSETS = (-2, -1, 0, 1, 2, 4)
_LINES = (0, 1)
# Farther words learn more slowly, or a few examples would be told apart by what happens to stand there.
_LINK_WEIGHTS = np.array([0.5, 1, 1, 1, 0.7, 0.5, 0.5, 0.3], np.float32)
_LINKS = len(_LINK_WEIGHTS)
_INSIDE, _WHOLE, _MEAN = range(2 * _LINKS, 2 * _LINKS + 3)
COLUMNS = _MEAN + 1
_INSIDE_WEIGHT = 0.6  # It is summed over many words, and would otherwise learn much faster than the rest.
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
    links: Array
    """For each row, the rows that its start and end scores come from."""

    @staticmethod
    def of(words: Words, offsets: Array, start: int) -> "Rows":
        ends = start + np.array([0, *(end for _, end in words.spans)])
        tokens = np.searchsorted(np.maximum.accumulate(offsets[:, 0]), ends) - 1
        is_bound = np.array([False, *(words.text[first] != "\n" for first, _ in words.spans), False])
        rows = np.arange(len(is_bound))
        line_ends = np.append(rows[:-1][is_bound[:-1] & ~is_bound[1:]], rows[-1])
        lines = np.searchsorted(line_ends, rows)[:, None] + np.array(_LINES, int)
        return Rows(
            np.append(tokens.clip(min=0), len(offsets) - 1),
            [_BEFORE, *words.traits(), _AFTER],
            is_bound,
            np.hstack([(rows[:, None] + _OFFSETS).clip(0, rows[-1]), line_ends.take(lines, mode="clip")]),
        )


@dataclass(frozen=True)
class Scores:
    """Arrays are by text, row and head. The run from row i to row j scores `opens[i] + closes[j]`."""

    opens: Array
    closes: Array
    absent: Array

    def by_end(self) -> Array:
        """The logarithm of the summed weight of the runs that end at each row."""
        weights: Array = np.logaddexp.accumulate(self.opens, axis=1) + self.closes
        return weights

    def by_start(self) -> Array:
        weights: Array = np.logaddexp.accumulate(self.closes[:, ::-1], axis=1)[:, ::-1] + self.opens
        return weights


class Network:
    """Of some texts. Their columns are [rows of all the texts, COLUMNS, heads]."""

    def __init__(self, texts: Sequence[Rows]) -> None:
        self._lengths = np.array([len(rows.tokens) for rows in texts])
        self._firsts = self._lengths.cumsum() - self._lengths
        self._lasts = self._firsts + self._lengths - 1
        self._is_row = np.arange(self._lengths.max()) < self._lengths[:, None]
        self._barred = np.full((*self._is_row.shape, 1), NEVER)
        self._barred[self._is_row, 0] *= ~np.concatenate([rows.is_bound for rows in texts])
        links = np.vstack([rows.links + first for rows, first in zip(texts, self._firsts, strict=True)])
        cells, starts = (links * _LINKS + np.arange(_LINKS)).ravel(), np.arange(len(links) + 1) * _LINKS
        self._gather = sparse.csr_array(
            (np.tile(_LINK_WEIGHTS, len(links)), cells, starts), (len(links), links.size)
        )

    def scores(self, columns: Array) -> Scores:
        heads = columns.shape[2]
        bounds = self._gather @ columns[:, :_INSIDE].reshape(-1, 2 * heads)
        padded = np.zeros((*self._is_row.shape, 3 * heads))
        padded[self._is_row] = np.hstack([bounds, _INSIDE_WEIGHT * columns[:, _INSIDE]])
        starts, ends, inside = np.split(padded, 3, axis=2)
        through = inside.cumsum(axis=1)
        mean = np.add.reduceat(columns[:, _MEAN], self._firsts) / self._lengths[:, None]
        opens, closes = starts - through + inside, ends + through
        return Scores(opens + self._barred, closes + self._barred, columns[self._lasts, _WHOLE] + mean)

    def gradient(self, of_scores: Scores) -> Array:
        """From the gradient of the start, end and absent scores to that of the columns."""
        starts, ends, absent = of_scores.opens, of_scores.closes, of_scores.absent
        columns = np.zeros((self._lengths.sum(), COLUMNS, absent.shape[1]), np.float32)
        bounds = np.hstack([starts[self._is_row], ends[self._is_row]], dtype=np.float32)
        columns[:, :_INSIDE] = (self._gather.T @ bounds).reshape(len(columns), _INSIDE, -1)
        columns[:, _INSIDE] = _INSIDE_WEIGHT * ((starts - ends).cumsum(axis=1) + ends)[self._is_row]
        columns[self._lasts, _WHOLE] = absent
        columns[:, _MEAN] = np.repeat(absent / self._lengths[:, None], self._lengths, axis=0)
        return columns
