"""What fitting needs from a model, and the text that the model is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Protocol

import numpy as np

from reame import _native
from reame.tasks.readouts.arrays import Array

CLIP = 5.0
_PRIOR_ROWS = 10
_TWICE_CHARACTERS = 300  # Longer texts give enough context, and reading them twice would cost too much.


@dataclass(frozen=True)
class States:
    """Of one passage, at each layer that was asked for. Each token's state had length 1 before pooling."""

    mean: Array
    last: Array
    tokens: Any = None
    """[layers, tokens, width], if they were asked for."""
    offsets: Any = None
    """[tokens, 2]: the characters of the passage that each token covers."""


class Reader(Protocol):
    @property
    def depth(self) -> int: ...

    @property
    def causal(self) -> bool: ...

    def states(self, texts: Sequence[str], layout: "Layout") -> Sequence[States]:
        """Of each text's passage, at the layout's layers. They may be loaded whenever they are indexed."""


@dataclass(frozen=True)
class Layout:
    """How a text is put to the model, and the layers among which fitting chooses."""

    layers: tuple[int, ...]
    per_token: bool
    twice: bool = False
    """A causal model that reads a word for the second time has seen what follows it."""
    suffix: str = ""

    @staticmethod
    def of(reader: Reader, texts: Sequence[str], per_token: bool) -> "Layout":
        if not reader.causal:
            # The suffix gives the passage's end a token of its own, even if the text has none.
            return Layout(_layers(reader, 0.5, 0.8, 1), per_token, suffix="\n." * per_token)
        if not per_token:
            # The top layers' last state is the model's guess at what follows, here a summary in one word.
            return Layout(_layers(reader, 0.25, 0.38, 0.5, 0.8, 0.9, 1), per_token, suffix="\nTopic:")
        is_short = median(map(len, texts)) <= _TWICE_CHARACTERS
        return Layout(_layers(reader, 0.25, 0.38, 0.5), per_token, is_short, "\n")

    def passage(self, text: str) -> str:
        return (f"{text}\n" if self.twice else "") + text + self.suffix

    def start(self, text: str) -> int:
        """Where in its passage the text is read."""
        return len(text) + 1 if self.twice else 0


@dataclass(frozen=True)
class Scaler:
    """Gives each dimension the same weight. A few dimensions of a raw state dwarf all the others."""

    centre: Array
    scale: Array

    @staticmethod
    def of(rows: Array) -> "Scaler":
        variance = rows.var(axis=0)
        usual = max(float(np.median(variance)), 1e-8)
        # A few rows say little about one dimension, and some dimensions hold only rounding errors.
        variance = np.maximum(
            (len(rows) * variance + _PRIOR_ROWS * usual) / (len(rows) + _PRIOR_ROWS), usual / 4
        )
        return Scaler(rows.mean(axis=0), 1 / np.sqrt(variance))

    def __call__(self, rows: Array) -> Array:
        scaled: Array = np.clip((rows - self.centre) * self.scale, -CLIP, CLIP)
        return scaled

    def then(self, matrix: Array) -> _native.Readout:
        """Scales and multiplies natively, where a row gives the same bits alone or among others."""
        bias = np.zeros(matrix.shape[1], np.float32)
        matrix = np.ascontiguousarray(matrix, np.float32)
        return _native.Readout(mean=self.centre, scale=self.scale, matrix=matrix, bias=bias, clip=CLIP)


def native_product(matrix: Array) -> _native.Readout:
    """For rows within the clip's range."""
    return Scaler(np.zeros(len(matrix), np.float32), np.ones(len(matrix), np.float32)).then(matrix)


def _layers(reader: Reader, *shares: float) -> tuple[int, ...]:
    return tuple(sorted({max(1, round(share * reader.depth)) for share in shares}))
