"""Compares a text with the examples, by their pooled states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reame import _native
from reame.runtime import states as live
from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.states import Scaler, States

LANDMARKS = 2000
"""The most examples that a text is compared with."""
_STRANGE = 0.01  # This share of the examples would count as unlike the others.
_CHECKED = 1000


@dataclass(frozen=True)
class Pooling:
    layer: int
    with_last: bool
    """Whether the last token's state is used beside the mean."""

    def rows(self, states: Sequence[States | live.States], layers: Sequence[int]) -> Array:
        at = layers.index(self.layer)
        parts = ("mean", "last") if self.with_last else ("mean",)
        rows = np.array([[getattr(each, part)[at] for part in parts] for each in states], np.float32)
        return rows.reshape(len(rows), -1)

    @property
    def features(self) -> tuple[str, ...]:
        return ("mean state", "last state") if self.with_last else ("mean state",)


@dataclass(frozen=True)
class Neighbours:
    pooling: Pooling
    scaler: Scaler
    examples: Array
    """The indices of the examples that texts are compared with."""
    directions: Array
    """Their scaled states, of length 1. The states of the labels' names follow."""
    least_likeness: float

    @staticmethod
    def of(pooling: Pooling, rows: Array, examples: Array, families: Array) -> "Neighbours":
        """The first rows are examples, with these families of twins. Any others are names."""
        scaler = Scaler.of(rows)
        directions = unit(scaler(rows[examples]))
        checked = examples[:: len(examples) // _CHECKED + 1]
        likeness = unit(scaler(rows[checked])) @ directions.T
        likeness[families[checked, None] == families[examples]] = -1
        least = float(np.quantile(likeness.max(axis=1), _STRANGE, method="lower"))
        return Neighbours(
            pooling, scaler, examples, np.vstack([directions, unit(scaler(rows[len(families) :]))]), least
        )

    def likeness(self, rows: Array) -> Array:
        """The cosine of each row with each direction."""
        cosines: Array = self._product.apply(rows) / _lengths(self.scaler(rows))
        return cosines

    def nearest(self, likeness: Array) -> tuple[Array, Array]:
        """For each row, the nearest example, and whether it is as near as examples are to each other."""
        among = likeness[:, : len(self.examples)]
        return self.examples[among.argmax(axis=1)], among.max(axis=1) >= self.least_likeness

    @cached_property
    def _product(self) -> _native.Readout:
        return self.scaler.then(self.directions.T)


def unit(rows: Array) -> Array:
    scaled: Array = rows / _lengths(rows)
    return scaled


def _lengths(rows: Array) -> Array:
    lengths: Array = np.sqrt(np.square(rows).sum(axis=1, keepdims=True) + np.float32(1e-12))
    return lengths
