"""How far the scores are from the places where examples have their values."""

from dataclasses import dataclass

import numpy as np

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.spans.network import Scores

_LEAST = 1e-9  # Of a text's whole weight. Sums that are got by subtracting are not exact below it.


@dataclass(frozen=True)
class Wanted:
    """Each value should outscore "absent" and all wrong runs. Any of the places where it occurs will do."""

    places: Array
    """Rows of (text, head, value, first row, last row). No two texts or heads share a value."""
    absent: Array
    """[texts, heads]: how much it matters that "absent" outscores all wrong runs."""
    weights: Array
    """[texts, heads]"""

    def loss(self, scores: Scores) -> tuple[Array, Scores]:
        """Each text's and head's loss, before weighting, and the gradient of their weighted sum."""
        text, head, value, first, last = self.places.T
        by_start, by_end = scores.by_start(), scores.by_end()
        top = np.maximum(by_end.max(axis=1), scores.absent)
        starts, ends = np.exp(by_start - top[:, None]), np.exp(by_end - top[:, None])
        absent = np.exp(np.maximum(scores.absent - top, -300))
        right = np.exp(
            np.maximum(
                scores.opens[text, first, head] + scores.closes[text, last, head] - top[text, head], -300
            )
        )

        wrong = ends.sum(axis=1)
        np.subtract.at(wrong, (text, head), right)
        rivals = np.maximum(wrong + absent, _LEAST)
        own = np.bincount(value, right)[value]
        share, whole = right / own, own + rivals[text, head]

        losses = self.absent * np.log(rivals / absent)
        np.add.at(losses, (text, head), share * np.log(whole / own))
        push = self.absent / rivals  # The loss's slope in the weight of any rival.
        np.add.at(push, (text, head), share / whole)

        gradient = Scores(starts * push[:, None], ends * push[:, None], absent * push - self.absent)
        pull = right / whole - share - right * push[text, head]
        np.add.at(gradient.opens, (text, first, head), pull)
        np.add.at(gradient.closes, (text, last, head), pull)
        weights = self.weights[:, None]
        return losses, Scores(
            gradient.opens * weights, gradient.closes * weights, gradient.absent * self.weights
        )
