"""All that was fitted for a task. It answers from the states of one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from reame.runtime.states import Reading, States
from reame.tasks.readouts import arrays
from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.examples import Field
from reame.tasks.readouts.labels.fitting import Labels
from reame.tasks.readouts.neighbours import Neighbours
from reame.tasks.readouts.results import FieldReport, Prediction
from reame.tasks.readouts.spans.head import SpanHead
from reame.tasks.readouts.states import Layout
from reame.tasks.readouts.validation import Draft, Validation

VERSION = 4
"""Changes whenever a stored read-out would be read wrongly, or a new fit would answer differently."""


@dataclass(frozen=True)
class Readout:
    fields: tuple[Field, ...]
    layout: Layout
    neighbours: Neighbours
    labels: Labels | None
    spans: SpanHead | None
    fingerprints: Array
    """Of the examples, in order."""
    chosen_from: int
    """How many examples there were when the settings were chosen."""

    def passage(self, text: str) -> str:
        """What the model is to read."""
        return self.layout.passage(text)

    @cached_property
    def reading(self) -> Reading:
        pooled = (self.neighbours.pooling.layer,)
        if self.spans is None:
            return Reading(pooled_layers=pooled)
        layers = (self.spans.settings.layer,)
        return Reading(pooled_layers=pooled, token_layers=layers, token_readout=self.spans.token_readout)

    def answer(
        self, texts: Sequence[str], states: Sequence[States], precision: float = 0.95
    ) -> list[Prediction]:
        """`states` are those of each text's passage, as `reading` asks for them."""
        if not texts:
            return []
        likeness = self.neighbours.likeness(self.neighbours.pooling.rows(states, self.reading.pooled_layers))
        nearest, familiar = (each.tolist() for each in self.neighbours.nearest(likeness))
        predictions = [Prediction({}, *each) for each in zip(familiar, nearest, strict=True)]
        for field, validation, drafts in self._drafts(texts, states, likeness):
            for prediction, draft in zip(predictions, drafts, strict=True):
                prediction.fields[field.name] = validation.guess(field, draft, precision, prediction.familiar)
        return predictions

    def report(self, precision: float = 0.95) -> dict[str, FieldReport]:
        reports, pooling = {}, self.neighbours.pooling
        for name, head in self.labels.heads.items() if self.labels else ():
            features = (*pooling.features, *["TF-IDF"] * bool(head.settings.tfidf))
            chosen = FieldReport(head.scale.field.kind, pooling.layer, head.settings.penalty, features)
            reports[name] = head.validation.report(chosen, precision)
        if spans := self.spans:
            features = (
                "word states",
                *["word shapes"] * spans.settings.traits,
                *["read twice"] * self.layout.twice,
            )
            for copier, validation in zip(spans.copiers, spans.validations, strict=True):
                chosen = FieldReport(
                    copier.field.kind, spans.settings.layer, spans.settings.penalty, features
                )
                reports[copier.field.name] = validation.report(chosen, precision)
        return {field.name: reports[field.name] for field in self.fields if field.name in reports}

    def to_bytes(self) -> bytes:
        return arrays.to_bytes(self)

    @staticmethod
    def from_bytes(data: bytes) -> "Readout":
        """Raises ValueError if the bytes are damaged."""
        return arrays.from_bytes(Readout, data)

    def _drafts(
        self, texts: Sequence[str], states: Sequence[States], likeness: Array
    ) -> Iterator[tuple[Field, Validation, Sequence[Draft]]]:
        if self.labels:
            overlap = self.labels.overlap(texts) if self.labels.overlap else None
            for head in self.labels.heads.values():
                yield head.scale.field, head.validation, head.drafts(likeness, overlap)
        if self.spans:
            rows = [
                self.spans.drafts(text, each.token_scores, each.spans, self.layout.start(text))
                for text, each in zip(texts, states, strict=True)
            ]
            for index, copier in enumerate(self.spans.copiers):
                yield copier.field, self.spans.validations[index], [row[index] for row in rows]
