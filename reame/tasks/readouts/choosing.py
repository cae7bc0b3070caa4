"""Chooses among settings by their loss on examples that were held out."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from reame.tasks.readouts.arrays import Array

T = TypeVar("T")

# Smaller differences are noise.
_SHARE, _AMOUNT = 0.02, 0.005
_DOUBT = 0.1  # As if one more example had gone a little against the candidate.


def first_as_good(candidates: Iterable[T], loss: Callable[[T], float]) -> T:
    """The first that is as good as the best. So the cheapest or the most usual should come first."""
    candidates = list(candidates)
    if len(candidates) == 1:
        return candidates[0]
    losses = [loss(candidate) for candidate in candidates]
    good = min(losses) * (1 + _SHARE) + _AMOUNT
    return next(candidate for candidate, each in zip(candidates, losses, strict=True) if each <= good)


def first_proven(candidates: Iterable[T], usual: T, losses: Callable[[T], Array], margin: float = 0) -> T:
    """The first that is shown to lose no more than the margin against the usual one, or else the usual one.

    `losses` has one for each example. A few examples prove nothing, so they cannot mislead.
    """
    for candidate in candidates:
        extra = losses(candidate) - losses(usual)
        if extra.mean() + np.sqrt(extra.var() / len(extra)) + _DOUBT / len(extra) <= margin:
            return candidate
    return usual
