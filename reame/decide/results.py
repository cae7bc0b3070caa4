"""Reduces an answer to its result, such as a number or a JSON value, so that answers can be compared."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from reame.decide.checking import amounts
from reame.decide.checking.document import plain

# A symbol is a word too, and so is a dash that is a sign: "x > 5" is not "x < 5", nor "A-" "A".
_WORD = re.compile(r"""(?<![\w)])-?\d+(?:[.,]\d+)*|\w+|(?<=\w)-(?!\w)|[^\w\s.,;:!?'"()\[\]*`。、¿¡-]""")


class Result(NamedTuple):
    value: str
    unit: str = ""
    subject: frozenset[str] = frozenset()
    """The words that say what the value is, where the question does not."""
    sides: tuple[frozenset[int], ...] = ()
    """For each group of words that exclude one another, those that stand by the value."""

    def agrees_with(self, other: "Result") -> bool:
        """One may say more than the other, but nothing against it."""
        sides = zip(self.sides, other.sides, strict=False)
        return (
            self.value == other.value
            and amounts.units_agree(self.unit, other.unit)
            and (self.subject <= other.subject or other.subject <= self.subject)
            and not any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in sides)
        )


def of_json(text: str) -> Result:
    with suppress(ValueError, RecursionError):  # It may have been cut short.
        return Result(canonical(read_json(text)))
    return in_words(text)


def read_json(text: str) -> Any:
    def number(digits: str) -> float:
        return int(value) if (value := float(digits)).is_integer() else value

    return json.loads(text, parse_float=number)


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def words(text: str) -> list[str]:
    return _WORD.findall(plain(text))


def in_words(text: str) -> Result:
    return Result(" ".join(words(text)) or text.strip())
