"""Whether an answer is the one that a person wrote down as right."""

import re

from reame.decide.checking import amounts, dates
from reame.decide.checking.document import plain
from reame.files.rows import column_key

_PUNCTUATION = re.compile(r"(?<!\d)[.,;:]|[.,;:](?!\d)")
_TRUTH_VALUES = {"yes": "true", "no": "false"}


def agree(given: str, expected: str) -> bool:
    """Case, spacing and punctuation do not count, nor how a number or a date is spelt."""
    given, expected = (plain(text).removesuffix(".") for text in (given, expected))
    if (one := amounts.read(given)) and (other := amounts.read(expected)):
        return amounts.units_agree(one.unit, other.unit) and not one.values.isdisjoint(other.values)
    return not _meanings(given).isdisjoint(_meanings(expected))


def _meanings(text: str) -> set[dates.Day] | set[str]:
    # A dash at either end is a sign, as in "A-", and not spacing.
    signs = "-" * text.startswith("-"), "-" * text.endswith("-")
    words = column_key(_PUNCTUATION.sub("", _TRUTH_VALUES.get(text, text)))
    return dates.readings(text) or {words.join(signs)}
