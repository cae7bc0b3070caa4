"""Chooses among settings by their loss on examples that were held out."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

# Smaller differences are noise.
_SHARE, _AMOUNT = 0.02, 0.005


def first_as_good(candidates: Iterable[T], loss: Callable[[T], float]) -> T:
    """The first that is as good as the best. So the cheapest or the most usual should come first."""
    candidates = list(candidates)
    if len(candidates) == 1:
        return candidates[0]
    losses = [loss(candidate) for candidate in candidates]
    good = min(losses) * (1 + _SHARE) + _AMOUNT
    return next(candidate for candidate, each in zip(candidates, losses, strict=True) if each <= good)
