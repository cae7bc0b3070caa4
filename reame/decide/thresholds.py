"""Finds the lowest confidence at which an answer needs no checking."""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

PRECISION = 0.9
"""How often the answers that pass should be right."""
# Where no right answers are known. A label's probability is corrected for the model's bias. A field's is not,
# and small models are sure of half an address.
UNCHECKED_LABEL = 0.8
UNCHECKED_FIELD = 0.95
LEAST_KNOWN = 20
"""Fewer right answers than this cannot show that a lower threshold is safe."""


class Threshold(NamedTuple):
    least: float
    """Infinite if no answer may pass."""
    is_checked: bool = False


def fit(known: Iterable[tuple[float, bool]], precision: float, unchecked: float) -> Threshold:
    """The lowest that keeps to `precision`, by each known answer's confidence and whether it is right."""
    ranked = sorted(known, reverse=True)
    if len(ranked) < LEAST_KNOWN:
        above_wrong = (math.nextafter(confidence, 2) for confidence, is_right in ranked if not is_right)
        return Threshold(max([unchecked, *above_wrong]))
    least, count, right = math.inf, 0, 0
    for confidence, tied in groupby(ranked, key=lambda each: each[0]):
        outcomes = [is_right for _, is_right in tied]
        count, right = count + len(outcomes), right + sum(outcomes)
        # Laplace's rule, so that a few lucky answers prove nothing.
        if any(outcomes) and (right + 1) / (count + 2) >= precision:
            least = confidence
    return Threshold(least, is_checked=True)
