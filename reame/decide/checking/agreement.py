"""Whether an answer is the one that a person wrote down as right."""

import re
from decimal import Decimal

from reame.decide.checking import amounts, dates
from reame.decide.checking.document import plain
from reame.files.rows import column_key

_PUNCTUATION = re.compile(r"(?<!\d)[.,;:]|[.,;:](?!\d)")
_JSON_NUMBER = re.compile(r"-?[0-9]+\.[0-9]+")
_TRUTH_VALUES = {"yes": "true", "y": "true", "1": "true", "no": "false", "n": "false", "0": "false"}


def agree(given: str, expected: str) -> bool:
    """Case, spacing and punctuation do not count, nor how a number or a date is spelt."""
    given, expected = (plain(text).removesuffix(".") for text in (given, expected))
    if (one := amounts.read(given)) and (other := amounts.read(expected)):
        # In JSON, 1.234 is never a thousand.
        values = {Decimal(given)} if _JSON_NUMBER.fullmatch(given) else one.values
        return amounts.units_agree(one.unit, other.unit) and not values.isdisjoint(other.values)
    if (days := dates.as_written(given)) and (right_days := dates.as_written(expected)):
        return _is_same_day(days, right_days)
    return _in_words(given) == _in_words(expected)


def _is_same_day(one: list[dates.Day], other: list[dates.Day]) -> bool:
    """01/02/2024 may be either day, but it is not 02/01/2024."""
    both_are_open = all(len({day[1:] for day in days}) > 1 for days in (one, other))
    return not set(one).isdisjoint(other) and (not both_are_open or one[0][1:] == other[0][1:])


def _in_words(text: str) -> str:
    # A dash at either end is a sign, as in "A-", and not spacing.
    signs = "-" * text.startswith("-"), "-" * text.endswith("-")
    words = column_key(_PUNCTUATION.sub("", _TRUTH_VALUES.get(text, text)))
    return words.join(signs)
