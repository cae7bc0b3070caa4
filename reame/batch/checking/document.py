"""A text in which values are looked for, however it spells them."""

import re
import unicodedata
from decimal import Decimal
from functools import cached_property

from reame.batch.checking import dates, numbers

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u00ad\u200b", "")
)


class Document:
    def __init__(self, text: str) -> None:
        self._text = plain(text)

    def has(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return Decimal(str(value)) in self._numbers
        text = plain(value)
        if amounts := numbers.readings(text):
            return not amounts.isdisjoint(self._numbers) or self._has_text(text)
        return self._has_text(text) or not dates.readings(text).isdisjoint(self._dates)

    def _has_text(self, text: str) -> bool:
        """Spaces may come and go, but "ann" is not in "annual", nor "123" in "41234"."""
        if not (characters := "".join(text.split())):
            return True
        before, after = _same_kind(characters[0]), _same_kind(characters[-1])
        middle = r"\s*".join(map(re.escape, characters))
        return re.search(f"(?<!{before}){middle}(?!{after})", self._text) is not None

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return numbers.find(self._text)

    @cached_property
    def _dates(self) -> set[dates.Day]:
        return dates.find(self._text)


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN).strip()


def _same_kind(character: str) -> str:
    """A pattern for what would go on from it. Scripts without case often have no spaces between words."""
    if character.isdigit():
        return r"\d"
    return r"[^\W\d_]" if character.islower() else "(?!)"
