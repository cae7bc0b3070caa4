"""Fits labels and tags. Leaving each example out in turn chooses the layer, the features and the penalty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.choosing import first_as_good
from reame.tasks.readouts.labels.head import LabelHead, Overlap, Settings
from reame.tasks.readouts.labels.ridge import Ridge, ridge
from reame.tasks.readouts.labels.targets import Targets
from reame.tasks.readouts.neighbours import LANDMARKS, Neighbours, Pooling, unit
from reame.tasks.readouts.states import States
from reame.tasks.readouts.twins import Twins

_CHOOSING_EXAMPLES = 1000
_CHOOSING_LABELS = 100
_TFIDF = (0, 0.3, 1)
_PENALTIES = (0.1, 0.02, 0.5)


@dataclass(frozen=True)
class Labels:
    overlap: Overlap | None
    heads: dict[str, LabelHead]


@dataclass(frozen=True)
class LabelFitting:
    targets: Sequence[Targets]
    texts: Sequence[str]
    """The examples', and then the names of each field's labels."""
    states: Sequence[States]
    """Of the same."""
    layers: Sequence[int]
    twins: Twins

    def choose(self) -> tuple[Pooling, dict[str, Settings]]:
        """The fields share one layer, since the pass has to reach the highest anyway."""
        if self._count > _CHOOSING_EXAMPLES:
            return self._sample().choose()

        def loss(pooling: Pooling) -> float:
            likeness = self._compare(pooling)[1]
            return sum(self._loss(index, likeness, Settings()) for index in range(len(self.targets)))

        poolings = (Pooling(layer, with_last) for layer in self.layers for with_last in (False, True))
        pooling = first_as_good(poolings, loss)
        likeness = self._compare(pooling)[1]
        return pooling, {
            targets.field.name: self._settings(index, likeness) for index, targets in enumerate(self.targets)
        }

    def fit(self, pooling: Pooling, settings: Mapping[str, Settings]) -> tuple[Neighbours, Labels]:
        neighbours, likeness = self._compare(pooling)
        heads = {}
        for index, targets in enumerate(self.targets):
            name = targets.field.name
            solved = self._solve(index, likeness, settings[name])
            scale = targets.calibrate(solved.left_out)[0]
            validation = targets.validate(solved.left_out, scale, self.twins)
            heads[name] = LabelHead(settings[name], solved.coefficients, scale, validation)
        uses_overlap = any(each.tfidf for each in settings.values())
        return neighbours, Labels(self._overlap if uses_overlap else None, heads)

    def _settings(self, index: int, likeness: Array) -> Settings:
        loss = cache(lambda settings: self._loss(index, likeness, settings))
        best = first_as_good((Settings(tfidf=weight) for weight in _TFIDF), loss)
        return first_as_good((replace(best, penalty=penalty) for penalty in _PENALTIES), loss)

    def _loss(self, index: int, likeness: Array, settings: Settings) -> float:
        if not len(self.targets[index].given):
            return 0
        return self.targets[index].calibrate(self._solve(index, likeness, settings).left_out)[1]

    def _solve(self, index: int, likeness: Array, settings: Settings) -> Ridge:
        targets = self.targets[index]
        labels = len(targets.field.labels)
        first_name = self._count + sum(len(each.field.labels) for each in self.targets[:index])
        rows = np.append(targets.given, first_name + np.arange(labels))
        columns = np.isin(self._landmarks, rows).nonzero()[0]
        cells = np.ix_(rows, columns)
        solved = ridge(
            settings.kernel(likeness[cells], self._overlaps[cells] if settings.tfidf else None),
            np.searchsorted(rows, self._landmarks[columns]),
            np.vstack([targets.has[targets.given], np.eye(labels, dtype=np.float32)]),
            np.append(targets.weights[targets.given], np.ones(labels, np.float32)),
            settings.penalty,
            self.twins.among(targets.given).groups,
        )
        coefficients = np.zeros((len(self._landmarks), labels), np.float32)
        coefficients[columns] = solved.coefficients * targets.boosts
        return Ridge(coefficients, solved.left_out[: len(targets.given)] * targets.boosts)

    def _compare(self, pooling: Pooling) -> tuple[Neighbours, Array]:
        rows = pooling.rows(self.states, self.layers)
        examples = self._landmarks[self._landmarks < self._count]
        neighbours = Neighbours.of(pooling, rows, examples, self.twins.families)
        return neighbours, unit(neighbours.scaler(rows)) @ neighbours.directions.T

    def _sample(self) -> "LabelFitting":
        """Of many labels it takes only some, so that each keeps enough examples."""
        has = max((targets.has for targets in self.targets), key=lambda has: has.shape[1])
        labels = np.argsort(-has.sum(axis=0), kind="stable")[:_CHOOSING_LABELS]
        is_other = np.asarray(has.any(axis=1) & ~has[:, labels].any(axis=1))
        order = np.random.default_rng(0).permutation(self._count)
        examples = np.sort(order[~is_other[order]][:_CHOOSING_EXAMPLES])
        kept = [*examples.tolist(), *range(self._count, len(self.texts))]
        targets = [each.among(examples) for each in self.targets]
        texts, states = [self.texts[index] for index in kept], [self.states[index] for index in kept]
        return LabelFitting(targets, texts, states, self.layers, self.twins.among(examples))

    @property
    def _count(self) -> int:
        return len(self.targets[0].weights)

    @cached_property
    def _landmarks(self) -> Array:
        """The texts that others are compared with. Of too many, each label gives its examples in turn."""
        order = np.random.default_rng(0).permutation(self._count)
        turns = np.full(self._count, self._count)
        for targets in self.targets:
            has = np.column_stack([targets.has, ~targets.has.any(axis=1) & (targets.weights > 0)])[order]
            turns = np.minimum(
                turns, np.where(has, has.cumsum(axis=0, dtype=np.int32), self._count).min(axis=1)
            )
        examples = np.sort(order[np.argsort(turns, kind="stable")[:LANDMARKS]])
        return np.append(examples, np.arange(self._count, len(self.texts)))

    @cached_property
    def _overlap(self) -> Overlap:
        return Overlap.of([self.texts[index] for index in self._landmarks])

    @cached_property
    def _overlaps(self) -> Array:
        return self._overlap(self.texts)
