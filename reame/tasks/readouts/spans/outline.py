"""What a field's values look like from outside: how long, how numeric, and on how many lines."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

Measures = tuple[float, float, float]

_LEAST_SPREADS = (0.2, 0.08, 0.3)
_DEGREES = 4  # Of Student's t, whose long tails let an odd value win if the states insist.


@dataclass(frozen=True)
class Outline:
    count: int = 0
    sums: tuple[float, ...] = (0, 0, 0)
    squares: tuple[float, ...] = (0, 0, 0)

    def adding(self, copies: Iterable[str]) -> "Outline":
        rows = [_measures(copied) for copied in copies]
        return Outline(
            self.count + len(rows),
            tuple(total + sum(row[at] for row in rows) for at, total in enumerate(self.sums)),
            tuple(total + sum(row[at] ** 2 for row in rows) for at, total in enumerate(self.squares)),
        )

    def fit(self, copied: str) -> float:
        """1 for the most usual value, and less for others."""
        fit = 1.0
        for measure, total, squares, least in zip(
            _measures(copied), self.sums, self.squares, _LEAST_SPREADS, strict=True
        ):
            mean = total / self.count
            # A few examples understate the spread.
            variance = (squares / self.count - mean**2 + least**2) * (1 + 2 / self.count)
            fit *= (1 + (measure - mean) ** 2 / variance / _DEGREES) ** (-(_DEGREES + 1) / 2)
        return fit


def _measures(copied: str) -> Measures:
    return math.log(len(copied)), sum(map(str.isdigit, copied)) / len(copied), copied.count("\n")
