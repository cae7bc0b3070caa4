"""Answers every copied field of a task from one projection of the tokens' states."""

from dataclasses import dataclass
from functools import cached_property

from reame import _native
from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.spans.copier import Copier
from reame.tasks.readouts.spans.descent import Settings, as_readout
from reame.tasks.readouts.spans.lessons import Encoding
from reame.tasks.readouts.spans.network import COLUMNS, Network, Rows
from reame.tasks.readouts.spans.words import Words
from reame.tasks.readouts.validation import Draft, Validation


@dataclass(frozen=True)
class SpanHead:
    settings: Settings
    encoding: Encoding
    weights: Array
    """[width + traits, COLUMNS, fields]"""
    copiers: tuple[Copier, ...]
    validations: tuple[Validation, ...]

    @cached_property
    def token_readout(self) -> _native.Readout:
        return self.encoding.scaler.then(self._parts[0])

    def drafts(self, text: str, token_scores: Array, offsets: Array, start: int) -> list[Draft]:
        words = Words(text)
        rows = Rows.of(words, offsets, start)
        columns = token_scores[rows.tokens]
        columns[0] = 0
        columns += self._parts[1][self.encoding.numbers(rows) * self.settings.traits].sum(axis=1)
        scores = Network([rows]).scores(columns.reshape(len(columns), COLUMNS, -1))
        return [copier.draft(words, scores, head) for head, copier in enumerate(self.copiers)]

    @cached_property
    def _parts(self) -> tuple[Array, Array]:
        return as_readout(self.weights, len(self.encoding.scaler.centre))
