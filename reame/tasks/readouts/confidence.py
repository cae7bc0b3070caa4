"""How far an answer can be trusted, judged by the answers to examples that were held out of the fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from reame.tasks.readouts.arrays import Array

_EDGE = 1e-6
# An answer is never sure if it is more likely wrong than right, however well the others make up for it.
_LEAST_ODDS = 0


@dataclass(frozen=True)
class HeldOut:
    """Answers to examples, each by a fit that had not seen it."""

    chances: Array
    """The probability that the fit gave its answer."""
    right: Array

    def __add__(self, other: "HeldOut") -> "HeldOut":
        return HeldOut(np.append(self.chances, other.chances), np.append(self.right, other.right))

    def confidence(self, chance: float) -> float:
        """How often answers with such a chance were right, by a smooth and rising curve."""
        slope, shift = self._curve
        return float(expit(slope * _odds(chance) + shift))

    def threshold(self, precision: float) -> float:
        """The least chance of a sure answer. Nothing is sure until there is evidence for the precision."""
        if precision not in self._thresholds:
            order = np.argsort(-self.chances, kind="stable")
            chances, right = self.chances[order], np.cumsum(self.right[order])
            count = np.arange(1, len(order) + 1)
            # Wilson's bound, one standard error down: 0.95 takes 19 right answers, or 51 and a wrong one.
            bound = (right + 0.5 - np.sqrt(right * (count - right) / count + 0.25)) / (count + 1)
            is_cut = np.append(chances[1:] < chances[:-1], True)[: len(order)]
            slope, shift = self._curve
            passes = is_cut & (bound >= precision - 1e-9) & (slope * _odds(chances) + shift >= _LEAST_ODDS)
            self._thresholds[precision] = float(chances[passes].min(initial=np.inf))
        return self._thresholds[precision]

    def sure(self, precision: float) -> int:
        return int((self.chances >= self.threshold(precision)).sum())

    @cached_property
    def _thresholds(self) -> dict[float, float]:
        return {}

    @cached_property
    def _curve(self) -> tuple[float, float]:
        # One made-up right answer and one wrong one keep a few lucky examples from promising certainty.
        odds = np.append(_odds(self.chances), [3, 3])
        return logistic_curve(odds, np.append(self.right, [True, False]), slope=1)


def logistic_curve(scores: Array, truths: Array, slope: float) -> tuple[float, float]:
    """The slope and shift that turn scores into probabilities, drawn toward `slope` and no shift."""
    signs = np.where(truths, 1.0, -1.0)

    def loss(point: Array) -> tuple[float, Array]:
        margins = signs * (point[0] * slope * scores + point[1])
        pull, away = -signs * expit(-margins), (point - [1, 0]) * [2, 0.5]
        gradient = np.array([slope * pull @ scores, pull.sum()]) + away
        return float(away @ (point - [1, 0]) / 2 - log_expit(margins).sum()), gradient

    best = minimize(loss, [1, 0], jac=True, method="L-BFGS-B", bounds=[(0.05, None), (None, None)]).x
    return float(best[0] * slope), float(best[1])


def _odds(chances: Array | float) -> Array:
    return np.asarray(logit(chances * (1 - 2 * _EDGE) + _EDGE))
