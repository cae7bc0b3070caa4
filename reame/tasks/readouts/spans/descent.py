"""Stochastic gradient descent on several fits at once, each of which holds out its own examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.examples import Field
from reame.tasks.readouts.spans.lessons import STEP, Inputs
from reame.tasks.readouts.spans.loss import Wanted
from reame.tasks.readouts.spans.network import COLUMNS, Network, Scores

_BATCH_ROWS = 120
_LONG_ROWS = 1000
_RATE = 8.0
_TRAIT_SIZE = 0.15  # Beside a state of length 1.


@dataclass(frozen=True)
class Settings:
    layer: int
    penalty: float = 0.0001
    traits: bool = True


@dataclass(frozen=True)
class Batch:
    states: Array
    traits: sparse.csr_array
    """With a column for each trait that these texts have."""
    used: Array
    """The rows of the weights that the states and these traits multiply."""
    network: Network

    @staticmethod
    def of(inputs: Sequence[Inputs], with_traits: bool) -> "Batch":
        states = np.vstack([each.states for each in inputs])
        width = states.shape[1]
        numbers = np.vstack([each.traits for each in inputs]) * with_traits
        present, columns = np.unique(numbers.ravel(), return_inverse=True)
        starts = np.arange(len(numbers) + 1) * numbers.shape[1]
        return Batch(
            states * np.float32(STEP / width**0.5),
            sparse.csr_array((np.full(numbers.size, _TRAIT_SIZE, np.float32), columns, starts)),
            np.append(np.arange(width), width + present),
            Network([each.lesson.rows for each in inputs]),
        )

    def scores(self, weights: Array) -> Scores:
        """`weights` are those that are used."""
        of_states, of_traits = np.split(weights.reshape(len(weights), -1), [self.states.shape[1]])
        columns = self.states @ of_states + self.traits @ of_traits
        return self.network.scores(columns.reshape(-1, *weights.shape[1:]))

    def gradient(self, of_scores: Scores) -> Array:
        columns = self.network.gradient(of_scores)
        flat = columns.reshape(len(columns), -1)
        return np.vstack([self.states.T @ flat, self.traits.T @ flat]).reshape(-1, *columns.shape[1:])


@dataclass(frozen=True)
class Descent:
    """Weights are [width + traits, COLUMNS, heads], with a head for each fold and field, in that order."""

    fields: Sequence[Field]
    settings: Settings
    folds: int

    def run(self, weights: Array, batches: Sequence[Sequence[Inputs]]) -> Array:
        """Steps shrink to nothing over the second half, and none is longer than the rate."""
        weights = weights.copy()
        for step, inputs in enumerate(batches):
            batch = Batch.of(inputs, self.settings.traits)
            used = weights[batch.used]
            gradient = batch.gradient(self.wanted(inputs).loss(batch.scores(used))[1])
            size = _RATE * min(1, 2 * (1 - step / len(batches)))
            lengths = np.sqrt(np.einsum("wch,wch->h", gradient, gradient))
            gradient *= (size / np.maximum(1, lengths)).astype(np.float32)
            used *= np.float32(1 - size * self.settings.penalty)
            weights[batch.used] = np.subtract(used, gradient, used)
        return weights

    def held_out(self, weights: Array, inputs: Sequence[Inputs]) -> Iterator[tuple[Scores, Array]]:
        """Each text's scores and losses, by the fold that did not see it."""
        by_fold = [np.ascontiguousarray(part) for part in np.split(weights, self.folds, axis=2)]
        alone = Descent(self.fields, self.settings, 1)
        for each in inputs:
            batch = Batch.of([each], self.settings.traits)
            scores = batch.scores(by_fold[each.lesson.family % self.folds][batch.used])
            yield scores, alone.wanted([each]).loss(scores)[0][0]

    def wanted(self, inputs: Sequence[Inputs]) -> Wanted:
        lessons, fields = [each.lesson for each in inputs], len(self.fields)
        texts = np.repeat(np.arange(len(lessons)), [len(lesson.places) for lesson in lessons])
        field, value, first, last = np.vstack([lesson.places for lesson in lessons]).T
        absent = np.ones((len(lessons), fields))
        absent[texts, field] = np.array([each.is_plural for each in self.fields])[field]

        heads, folds = self.folds * fields, np.arange(self.folds)
        head = field + fields * folds[:, None]
        columns = np.broadcast_arrays(texts, head, (value * len(lessons) + texts) * heads + head, first, last)
        is_seen = (np.array([[lesson.family] for lesson in lessons]) % self.folds != folds) | (
            self.folds == 1
        )
        weights = is_seen[:, :, None] * np.array([lesson.weights for lesson in lessons])[:, None]
        places = np.stack(columns, axis=-1).reshape(-1, 5)
        return Wanted(places, np.tile(absent, self.folds), weights.reshape(len(lessons), heads))


def untrained(inputs: Inputs, traits: int, heads: int) -> Array:
    return np.zeros((inputs.states.shape[1] + traits + 1, COLUMNS, heads), np.float32)


def as_readout(weights: Array, width: int) -> tuple[Array, Array]:
    """The matrix for scaled states, and the row for each trait."""
    flat = weights.reshape(len(weights), -1)
    return flat[:width] / np.float32(width**0.5), flat[width:] * np.float32(_TRAIT_SIZE)


def batches(inputs: Sequence[Inputs], passes: float, least: int) -> list[list[Inputs]]:
    """Shuffled passes over the inputs, and more of them until there are `least` batches."""
    random = np.random.default_rng(0)
    size = max(
        1, min(_BATCH_ROWS * len(inputs) // sum(len(each.states) for each in inputs), len(inputs) // 4)
    )
    count = max(least, round(passes * len(inputs) / size))
    order = np.concatenate([random.permutation(len(inputs)) for _ in range(count * size // len(inputs) + 1)])
    found = []
    for row in order[: count * size].reshape(count, size):
        # A long text goes alone, since those beside it would be padded to its length.
        found += [[inputs[index]] for index in row if len(inputs[index].states) > _LONG_ROWS]
        found.append([inputs[index] for index in row if len(inputs[index].states) <= _LONG_ROWS])
    return [batch for batch in found if batch]
