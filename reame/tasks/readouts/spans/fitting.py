"""Fits copied fields. Cross-validation chooses the layer, the features and the penalty."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.choosing import first_proven
from reame.tasks.readouts.equality import same_value
from reame.tasks.readouts.examples import Example, Field
from reame.tasks.readouts.results import Doubt
from reame.tasks.readouts.spans.copier import Copier
from reame.tasks.readouts.spans.descent import Descent, Settings, batches, untrained
from reame.tasks.readouts.spans.head import SpanHead
from reame.tasks.readouts.spans.lessons import Encoding, Inputs, Lesson
from reame.tasks.readouts.spans.network import Scores
from reame.tasks.readouts.states import Layout, States
from reame.tasks.readouts.twins import Twins
from reame.tasks.readouts.validation import Draft, Validation, contradiction, shown

_FOLDS, _PASSES, _LEAST_BATCHES = 5, 3, 120
# Choosing compares shorter fits, on a sample.
_TRIAL_FOLDS, _TRIAL_BATCHES, _TRIAL_ROWS = 3, 60, 12_000
_AS_GOOD = 0.005  # The share of answers that a lower layer may cost.
_STRONG_PENALTY = 0.0005
_REPEATS, _REVIEWED = 4, 24  # Of an example that is added; and of earlier ones, lest they be forgotten.
_CONTRADICTING = 0.9


@dataclass(frozen=True)
class SpanFitting:
    fields: Sequence[Field]
    examples: Sequence[Example]
    states: Sequence[States]
    layout: Layout
    twins: Twins

    def fit(self) -> SpanHead:
        """The answer is the mean of the folds' fits, so that none has to be made besides them."""
        lessons = self._lessons(range(len(self.examples)))
        settings = self._choose(lessons)
        encoding = Encoding.of(lessons, self.states, self.layout, settings.layer)
        inputs = self._inputs(encoding, lessons)
        descent = Descent(self.fields, settings, min(_FOLDS, int(self.twins.families.max()) + 1))
        weights = untrained(inputs[0], len(encoding.traits), descent.folds * len(self.fields))
        weights = descent.run(weights, batches(inputs, _PASSES, _LEAST_BATCHES))

        untaught = [Copier.untaught(field, index, lessons) for index, field in enumerate(self.fields)]
        by_fold = [
            _taught(untaught, [lesson for lesson in lessons if lesson.family % descent.folds != fold])
            for fold in range(descent.folds)
        ]
        drafts = [
            _drafts(by_fold[lesson.family % descent.folds], lesson, scores)
            for lesson, (scores, _) in zip(lessons, descent.held_out(weights, inputs), strict=True)
        ]
        mean = np.mean(np.split(weights, descent.folds, axis=2), axis=0)
        return SpanHead(settings, encoding, mean, _taught(untaught, lessons), self._validate(lessons, drafts))

    def extend(self, head: SpanHead, known: int) -> SpanHead:
        """Goes on from a fit of the first examples. Its answers to the others count as held out."""
        if not (lessons := self._lessons(range(known, len(self.examples)))):
            return head
        added = self._inputs(head.encoding, lessons)
        descent = Descent(self.fields, head.settings, 1)
        drafts = [
            _drafts(head.copiers, lesson, scores)
            for lesson, (scores, _) in zip(lessons, descent.held_out(head.weights, added), strict=True)
        ]
        sample = np.random.default_rng(known).permutation(known)[: _REVIEWED + 2 * len(lessons)]
        reviewed = self._inputs(head.encoding, self._lessons(sample.tolist()))
        weights = descent.run(head.weights, batches(added * _REPEATS + reviewed, 1, 1))
        copiers = _taught(head.copiers, lessons)
        validations = zip(head.validations, self._validate(lessons, drafts), strict=True)
        return replace(
            head, weights=weights, copiers=copiers, validations=tuple(a + b for a, b in validations)
        )

    def _choose(self, lessons: Sequence[Lesson]) -> Settings:
        count = _TRIAL_ROWS * len(lessons) // sum(len(lesson.words) + 2 for lesson in lessons)
        order = np.random.default_rng(0).permutation(len(lessons))[: max(count, 2 * _TRIAL_FOLDS)]
        sample = [lessons[index] for index in sorted(order)]

        @cache
        def encoded(layer: int) -> tuple[Encoding, list[Inputs]]:
            encoding = Encoding.of(sample, self.states, self.layout, layer)
            return encoding, self._inputs(encoding, sample)

        @cache
        def errors(settings: Settings) -> Array:
            encoding, inputs = encoded(settings.layer)
            descent = Descent(self.fields, settings, _TRIAL_FOLDS)
            weights = untrained(inputs[0], len(encoding.traits), descent.folds * len(self.fields))
            weights = descent.run(weights, batches(inputs, 0, _TRIAL_BATCHES))
            losses = np.array([losses for _, losses in descent.held_out(weights, inputs)])
            # The chance of a wrong answer, which one wild miss cannot outweigh as it would a logarithm.
            return np.asarray((-np.expm1(-losses) * [lesson.weights for lesson in sample]).mean(axis=1))

        *lower, highest = map(Settings, self.layout.layers)
        best = first_proven(lower, highest, errors, _AS_GOOD)
        best = first_proven([replace(best, traits=False)], best, errors)
        return first_proven([replace(best, penalty=_STRONG_PENALTY)], best, errors)

    def _lessons(self, indices: Iterable[int]) -> list[Lesson]:
        return [
            Lesson.of(
                at, self.twins.families[at], self.examples[at], self.fields, self.states[at], self.layout
            )
            for at in indices
            if any(self.examples[at].weight(field) for field in self.fields)
        ]

    def _inputs(self, encoding: Encoding, lessons: Sequence[Lesson]) -> list[Inputs]:
        return [encoding.inputs(lesson, self.states, self.layout) for lesson in lessons]

    def _validate(
        self, lessons: Sequence[Lesson], drafts: Sequence[Sequence[Draft]]
    ) -> tuple[Validation, ...]:
        return tuple(
            _validation(
                field, index, [(a, b[index]) for a, b in zip(lessons, drafts, strict=True)], self.twins
            )
            for index, field in enumerate(self.fields)
        )


def _taught(copiers: Sequence[Copier], lessons: Sequence[Lesson]) -> tuple[Copier, ...]:
    return tuple(copier.taught(index, lessons) for index, copier in enumerate(copiers))


def _drafts(copiers: Sequence[Copier], lesson: Lesson, scores: Scores) -> list[Draft]:
    return [copier.draft(lesson.words, scores, head) for head, copier in enumerate(copiers)]


def _validation(
    field: Field, index: int, answered: Sequence[tuple[Lesson, Draft]], twins: Twins
) -> Validation:
    indices, drafts, right, doubts = [], [], [], []
    for lesson, draft in answered:
        if not lesson.example.weight(field):
            continue
        indices.append(lesson.index)
        drafts.append(draft)
        right.append(same_value(draft.items, [value for value, _ in lesson.found[index]]))
        if missing := [value for value, where in lesson.found[index] if not where.places]:
            message = (
                f"Its {field.name!r} is {shown(missing[0])}, which is not in its text, so it is not learned."
            )
            doubts.append(Doubt(lesson.index, message))
        elif near := lesson.pairs(index, exact=False):
            message = f"Its {field.name!r} is {shown(near[0][1])}, but its text has {shown(near[0][0])}."
            doubts.append(Doubt(lesson.index, message))
        elif not right[-1] and draft.items and draft.chance >= _CONTRADICTING:
            doubts.append(contradiction(lesson.index, field, lesson.example.values[field.name], draft))
    return Validation.of(drafts, right, twins.is_first[indices].tolist(), doubts)
