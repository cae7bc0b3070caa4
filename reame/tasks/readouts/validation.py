"""What holding examples out of the fit showed of one field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reame.tasks.readouts.confidence import HeldOut
from reame.tasks.readouts.equality import written
from reame.tasks.readouts.examples import Field
from reame.tasks.readouts.results import Doubt, FieldReport, Guess

_SHOWN_CHARACTERS = 80


@dataclass(frozen=True)
class Draft:
    """An answer whose chance is not yet calibrated."""

    items: list[Any]
    chance: float
    span: Any = None
    has_precedent: bool = True
    """False for a label that no example has, of which the examples can promise nothing."""


@dataclass(frozen=True)
class Validation:
    # Apart, so that blanks, which are many and easy, cannot vouch for values.
    filled: HeldOut
    blank: HeldOut
    doubts: tuple[Doubt, ...]
    examples: int

    @staticmethod
    def of(
        drafts: Sequence[Draft], right: Sequence[bool], is_first: Sequence[bool], doubts: Sequence[Doubt]
    ) -> "Validation":
        """Of twins, only the first counts as evidence."""
        chances, rights = np.array([draft.chance for draft in drafts], float), np.array(right, bool)
        is_filled = np.array([bool(draft.items) for draft in drafts], bool)
        parts = [part & np.array(is_first, bool) for part in (is_filled, ~is_filled)]
        filled, blank = (HeldOut(chances[part], rights[part]) for part in parts)
        return Validation(filled, blank, tuple(doubts), len(drafts))

    def __add__(self, other: "Validation") -> "Validation":
        return Validation(
            self.filled + other.filled,
            self.blank + other.blank,
            self.doubts + other.doubts,
            self.examples + other.examples,
        )

    def guess(self, field: Field, draft: Draft, precision: float, is_familiar: bool) -> Guess:
        held_out = self.filled if draft.items else self.blank
        is_sure = is_familiar and draft.has_precedent and draft.chance >= held_out.threshold(precision)
        return Guess(field.value(draft.items), held_out.confidence(draft.chance), draft.span, bool(is_sure))

    def report(self, settings: FieldReport, precision: float) -> FieldReport:
        right = np.append(self.filled.right, self.blank.right)
        return replace(
            settings,
            examples=self.examples,
            accuracy=float(right.mean()) if len(right) > 1 else None,
            sure_share=(self.filled.sure(precision) + self.blank.sure(precision)) / max(len(right), 1),
            doubts=self.doubts,
        )


def contradiction(example: int, field: Field, given: Any, draft: Draft) -> Doubt:
    expected = shown(field.value(draft.items))
    return Doubt(example, f"Its {field.name!r} is {shown(given)}, but the other examples suggest {expected}.")


def shown(value: Any) -> str:
    if value is None or value in ("", []):
        return "blank"
    text = written(value)
    text = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    return repr(text) if isinstance(value, str) else text
