"""The labels that the examples give one field, and what their scores say when each is left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax

from reame.errors import RequestError
from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.confidence import logistic_curve
from reame.tasks.readouts.equality import label_key, written
from reame.tasks.readouts.examples import Example, Field, Kind
from reame.tasks.readouts.labels.head import Scale
from reame.tasks.readouts.results import Doubt
from reame.tasks.readouts.twins import Twins
from reame.tasks.readouts.validation import Validation, contradiction, shown

_JOINT = re.compile(r"[_\s]+|(?<=[a-z])(?=[A-Z])")
# Ridge scores are drawn toward 0, so a tag is likely before they reach 0.5.
_TAG_MIDDLE, _TAG_SLOPE = 0.4, 10
_NEW_LABEL_BOOST = 3
_CALIBRATED_SCORES = 200_000
# An example contradicts the rest when they give its label no more than this chance, and another a good one.
_UNLIKELY, _LIKELY = 0.05, 0.7


@dataclass(frozen=True)
class Targets:
    field: Field
    has: Array
    """[examples, labels]"""
    weights: Array
    """0 for an example that does not give the field."""
    strays: tuple[Doubt, ...]

    @staticmethod
    def of(field: Field, examples: Sequence[Example]) -> "Targets":
        if field.kind is Kind.LABEL and len(field.labels) < 2:
            raise RequestError(
                f"The field {field.name!r} has only one label, {shown(field.labels[0])}, so there is nothing "
                "to tell apart. Add an example of another label, or list the labels in a schema.",
                field.name,
            )
        columns = {label_key(label): column for column, label in enumerate(field.labels)}
        has = np.zeros((len(examples), len(columns)), bool)
        weights = np.array([example.weight(field) for example in examples], np.float32)
        strays = []
        for index in weights.nonzero()[0].tolist():
            for label in field.items(examples[index].values[field.name]) or [None] * (not field.is_plural):
                if (column := columns.get(label_key(label))) is None:
                    message = f"Its {field.name!r} is {shown(label)}, which is not among the field's labels."
                    strays.append(Doubt(index, message))
                    weights[index] = 0
                else:
                    has[index, column] = True
        return Targets(field, has & (weights > 0)[:, None], weights, tuple(strays))

    def among(self, examples: Array) -> "Targets":
        return Targets(self.field, self.has[examples], self.weights[examples], ())

    @property
    def given(self) -> Array:
        return self.weights.nonzero()[0]

    @property
    def has_example(self) -> Array:
        return np.asarray(self.has.any(axis=0))

    @property
    def names(self) -> list[str]:
        """Each label's name stands as one more example of it."""
        return [_spoken(label) for label in self.field.labels]

    @property
    def boosts(self) -> Array:
        """A name is less like a text than examples are, so a label that has only its name needs help."""
        is_new = ~self.has_example & (self.field.kind is Kind.LABEL)
        return np.where(is_new, _NEW_LABEL_BOOST, 1).astype(np.float32)

    def calibrate(self, left_out: Array) -> tuple[Scale, float]:
        """The scale that best fits the scores of the given examples, and their mean loss under it."""
        step = left_out.size // _CALIBRATED_SCORES + 1
        scores, has, has_example = left_out[::step], self.has[self.given][::step], self.has_example
        if self.field.kind is Kind.TAGS:
            slope, shift = logistic_curve(scores.ravel() - _TAG_MIDDLE, has.ravel(), _TAG_SLOPE)
            shift -= slope * _TAG_MIDDLE
            loss = -log_expit(np.where(has, 1, -1) * (slope * scores + shift)).sum() / len(scores)
            return Scale(self.field, slope, shift, has_example), float(loss)

        # As if one example were labelled at random, or a few that are all right would ask for certainty.
        smoothed = (has * len(has) + 1 / has.shape[1]).astype(np.float32) / (len(has) + 1)

        def mean_loss(exponent: float) -> float:
            return float(-(smoothed * log_softmax(np.float32(2**exponent) * scores, axis=1)).sum() / len(has))

        best = minimize_scalar(mean_loss, bounds=(0, 7), method="bounded", options={"xatol": 0.05})
        return Scale(self.field, float(2**best.x), 0, has_example), float(best.fun)

    def validate(self, left_out: Array, scale: Scale, twins: Twins) -> Validation:
        probabilities, has = scale.probabilities(left_out), self.has[self.given]
        drafts, right = scale.drafts(probabilities), (scale.chosen(probabilities) == has).all(axis=1)
        least = np.where(has, probabilities, 1 - probabilities).min(axis=1)
        # A label's only example has nothing to agree with.
        is_first = twins.among(self.given).is_first
        is_alone = (has & (has[is_first].sum(axis=0) < 2)).any(axis=1)
        doubts = [
            contradiction(int(self.given[row]), self.field, self._value(has[row]), drafts[row])
            for row in (~right & ~is_alone & (least <= _UNLIKELY)).nonzero()[0]
            if drafts[row].chance >= _LIKELY
        ]
        return Validation.of(drafts, right.tolist(), is_first.tolist(), [*self.strays, *doubts])

    def _value(self, has: Array) -> Any:
        return self.field.value([self.field.labels[index] for index in has.nonzero()[0]])


def _spoken(label: Any) -> str:
    return _JOINT.sub(" ", written(label)).strip() or "none"
