"""How far the scores are from the places where examples have their values."""

from dataclasses import dataclass

import numpy as np

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.spans.network import NEVER, Scores

_LEAST = 1e-9  # Of a text's whole weight. Sums that are got by subtracting are not exact below it.
_FLOOR = -40  # Lower logarithms would lead to subnormal numbers, which are very slow.


@dataclass(frozen=True)
class Wanted:
    """Two demands, each as a softmax.

    Every value should outscore "absent" and all wrong runs, at any of the places where it occurs. And
    "absent" should outscore every run that touches no value, which makes it the threshold for a list's items.
    """

    places: Array
    """Rows of (text, head, value, first row, last row). No two texts or heads share a value."""
    absent: Array
    """[texts, heads]: the weight of the second demand beside the first."""
    weights: Array
    """[texts, heads]"""

    def loss(self, scores: Scores) -> tuple[Array, Scores]:
        """Each text's and head's loss, before weighting, and the gradient of their weighted sum."""
        text, head, value, first, last = self.places.T
        shares, whole = _shares(scores)
        right = _exp(scores.opens[text, first, head] + scores.closes[text, last, head] - whole[text, head])
        rivals = np.ones_like(whole)
        np.subtract.at(rivals, (text, head), right)
        own = np.bincount(value, right)[value]
        part, contest = right / own, own + np.maximum(rivals[text, head], _LEAST)
        losses, push = np.zeros_like(whole), np.zeros_like(whole)
        np.add.at(losses, (text, head), part * np.log(contest / own))
        np.add.at(push, (text, head), part / contest)

        has_lists = self.absent[text, head].any()
        rest, rest_whole = _shares(self._without_values(scores)) if has_lists else (shares, whole)
        losses += self.absent * (rest_whole - scores.absent)
        starts = shares.opens * push[:, None] + rest.opens * self.absent[:, None]
        ends = shares.closes * push[:, None] + rest.closes * self.absent[:, None]
        absent = shares.absent * push + (rest.absent - 1) * self.absent
        pull = right / contest - part - right * push[text, head]
        np.add.at(starts, (text, first, head), pull)
        np.add.at(ends, (text, last, head), pull)
        return losses, Scores(
            starts * self.weights[:, None], ends * self.weights[:, None], absent * self.weights
        )

    def _without_values(self, scores: Scores) -> Scores:
        text, head, _, first, last = self.places.T
        edges = np.zeros_like(scores.opens)
        np.add.at(edges, (text, first, head), NEVER)
        np.add.at(edges, (text, last + 1, head), -NEVER)
        inside = edges.cumsum(axis=1)
        through = inside.cumsum(axis=1)
        return Scores(scores.opens - through + inside, scores.closes + through, scores.absent)


def _shares(scores: Scores) -> tuple[Scores, Array]:
    """The chances of a start and an end at each row, and of "absent"; and the whole weight's logarithm."""
    by_start, by_end = scores.by_start(), scores.by_end()
    top = np.maximum(by_end.max(axis=1), scores.absent)
    starts, ends, absent = (
        _exp(by_start - top[:, None]),
        _exp(by_end - top[:, None]),
        _exp(scores.absent - top),
    )
    whole = ends.sum(axis=1) + absent
    return Scores(starts / whole[:, None], ends / whole[:, None], absent / whole), top + np.log(whole)


def _exp(logarithms: Array) -> Array:
    weights: Array = np.exp(np.maximum(logarithms, _FLOOR))
    return weights
