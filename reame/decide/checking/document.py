"""A text in which values are looked for, however it spells them."""

import re
import unicodedata
from decimal import Decimal
from functools import cached_property

from reame.decide.checking import dates, numbers

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u00ad\u200b", "")
)
# What may not come before and after each kind of character. Scripts without case often have no spaces.
_BOUNDS = {
    "digit": (r"(?<!\d)(?<!\d[.,])", r"(?![.,]?\d)"),
    "letter": (r"(?<![^\W\d_])", r"(?![^\W\d_])"),
    "other": ("", ""),
}


_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
# A summary may add words of its own, but no number, address or denial.
_FACT = re.compile(r"\S*[\d@/]\S*(?<![.,;:!?)])|\b(?:no|not|none|unknown)\b")
_STEM_LETTERS = 5
_FEWEST_RETOLD_WORDS = 3


class Document:
    def __init__(self, text: str) -> None:
        self._text = plain(text)

    def has(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return Decimal(str(value)) in self._numbers
        text = plain(value)
        is_code = re.match(r"0\d", text)  # The zeros of "00123" count.
        return (
            self._has_text(text)
            or (not is_code and any(amount in self._numbers for amount in numbers.readings(text)))
            or any(day in self._dates for day in dates.readings(text))
        )

    def retells(self, value: str | float) -> bool:
        """Whether it is a phrase of which the text has two thirds of the words, as a summary is."""
        text = plain(str(value))
        stems = _stems(text)
        shared = len(stems & self._stems)
        is_close = shared >= _FEWEST_RETOLD_WORDS and 3 * shared >= 2 * len(stems)
        return is_close and " " in text and all(map(self.has, _FACT.findall(text)))

    def _has_text(self, text: str) -> bool:
        """Spaces may come and go, but "ann" is not in "annual", nor "12" in "412" or "12.50"."""
        if not (characters := "".join(text.split())):
            return True
        before, after = _BOUNDS[_kind(characters[0])][0], _BOUNDS[_kind(characters[-1])][1]
        middle = r"\s*".join(map(re.escape, characters))
        return re.search(before + middle + after, self._text) is not None

    @cached_property
    def _stems(self) -> set[str]:
        return _stems(self._text)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return numbers.find(self._text)

    @cached_property
    def _dates(self) -> set[dates.Day]:
        return dates.find(self._text)


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN).strip()


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in _LONG_WORD.findall(text)}


def _kind(character: str) -> str:
    return "digit" if character.isdigit() else "letter" if character.islower() else "other"
