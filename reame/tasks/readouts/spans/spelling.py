"""Turns the words that were copied into a value, written as the examples write theirs."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from reame.decide.checking import dates, numbers
from reame.decide.checking.document import plain
from reame.tasks.readouts.equality import value_key
from reame.tasks.readouts.examples import Field

_AMOUNT = re.compile(
    r"(?P<before>[-(] ?(?:[^\w\s]|[a-z]{1,3})? ?)?(?P<digits>[\d.,' ]{0,40}\d)(?P<after>[-)])?"
)
_DATE_FORMS = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y-%m-%d %H:%M:%S")
_FIRST_YEAR = 1969  # Of years with two digits, as in POSIX.


@dataclass(frozen=True)
class Verbatim:
    keeps_lines: bool

    def value(self, copied: str) -> Any:
        return copied if self.keeps_lines else " ".join(copied.split())


@dataclass(frozen=True)
class Number:
    point: str
    """The text's decimal mark, which settles what "1.234" means."""
    form: str
    """"number", "integer", or the decimal mark of a string."""

    def value(self, copied: str) -> Any:
        if not (found := sorted(amounts(copied), key=abs)):
            return None
        amount = found[0 if self.point in copied else -1]
        text = f"{amount:f}".removesuffix(".0")
        if self.form == "integer":
            return int(amount) if amount == int(amount) else None
        if self.form == "number":
            return float(text) if "." in text else int(text)
        return text.replace(".", self.form)


@dataclass(frozen=True)
class Date:
    day_first: bool
    form: str

    def value(self, copied: str) -> Any:
        days = []
        for day in dates.readings(plain(copied)):
            with suppress(ValueError):
                days.append(date(*day))
        if not days:
            return None
        first = int(re.findall(r"\d+", plain(copied))[0])

        def oddness(day: date) -> tuple[bool, bool, date]:
            in_order = first == (day.day if self.day_first else day.month)
            return not _FIRST_YEAR <= day.year < _FIRST_YEAR + 100, not in_order, day

        return min(days, key=oddness).strftime(self.form)


Spelling = Verbatim | Number | Date


def amounts(copied: str) -> set[Decimal]:
    """What the words may mean if they are one number, with its sign."""
    text = plain(copied)
    if text.isalpha():
        return numbers.find(text)
    if not (found := _AMOUNT.fullmatch(text)):
        return set()
    sign = -1 if found["before"] or found["after"] == "-" else 1
    return {sign * amount for amount in numbers.readings(found["digits"])}


def best_spellings(field: Field, pairs: Sequence[tuple[str, Any]]) -> tuple[Spelling, ...]:
    """Those that best turn what was copied into its value.

    There are several while the examples leave open whether, say, the day comes before the month.
    """
    as_dates = [Date(day_first, form) for form in _DATE_FORMS for day_first in (True, False)]
    candidates: Sequence[Spelling]
    if field.type in ("number", "integer"):
        candidates = [Number(point, field.type) for point in ".,"]
    elif field.type == "date":
        candidates = as_dates[:2]
    else:
        verbatim = Verbatim(any("\n" in str(value) for _, value in pairs))
        if all(value_key(copied) == value_key(value) for copied, value in pairs):
            return (verbatim,)
        candidates = [verbatim, *(Number(point, form) for form in ".," for point in ".,"), *as_dates]

    def hits(spelling: Spelling) -> int:
        return sum(value_key(spelling.value(copied)) == value_key(value) for copied, value in pairs)

    counts = Counter({spelling: hits(spelling) for spelling in candidates})
    best, most = counts.most_common(1)[0]
    if isinstance(best, Verbatim):
        return (best,)
    if isinstance(best, Date):  # Keys ignore punctuation, so the marks of a date are settled here.
        tied = [each for each in as_dates if counts.get(each) == most]
        best = max(tied, key=lambda each: sum(each.value(copied) == value for copied, value in pairs))
    return tuple(
        each for each in candidates if counts[each] == most and getattr(each, "form", None) == best.form
    )
