"""The numbers, amounts and dates that a sentence mentions, each of them whole."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from reame.decide.checking import amounts, dates
from reame.decide.results import Result

# A time, a fraction, a range, a power or a version counts as a whole.
_COMPOUND = re.compile(
    r"(?<![\d.,])(?:\d+(?:[:/\u2044-]\d+)+(?: ?[ap]m\b)?|\d+(?:\.\d+){2,}|[\d.]+(?:e|\^)[+-]?\d+)"
)
# What stands between the parts of one value, as in "2 hours 30 minutes" or "\frac{1}{4}".
_WITHIN = re.compile(r" |t|\}\{")
# What stands between the items of a list, as in "3 apples and 5 pears" or "x = 2, y = 5".
_BETWEEN = re.compile(r"( [^\W\d]+)?(,|,? (and|or|to|at)) ([^\W\d] ?= ?)?")
# A number after this names something, and counts nothing.
_NAMING = re.compile(
    r"((?<!to )(?<!should )(?<!must )\b(order|invoice|ticket|item|case|claim|step|room|id) #?|(?<!#)#)$"
)
_LONGEST_NAMING = 20


class Mention(NamedTuple):
    start: int
    end: int
    result: Result


def mentions(sentence: str, given: Collection[str] = ()) -> list[Mention]:
    """The `sentence` must be `plain`. A list is one mention, without those values that were `given`."""
    found: list[Mention] = []
    for each in _parts(sentence):
        if found and _goes_on(found[-1], sentence[found[-1].end : each.start], each, given):
            last = found.pop()
            parts = (last.result.value, last.result.unit, each.result.value, each.result.unit)
            found.append(Mention(last.start, each.end, Result(" ".join(filter(None, parts)))))
        elif each.result.unit or not _NAMING.search(
            sentence, max(0, each.start - _LONGEST_NAMING), each.start
        ):
            found.append(each)
    return found


def _goes_on(last: Mention, gap: str, following: Mention, given: Collection[str]) -> bool:
    is_new = last.result.value not in given and following.result.value not in given
    return bool(_WITHIN.fullmatch(gap) or (is_new and _BETWEEN.fullmatch(gap)))


def _parts(sentence: str) -> Iterator[Mention]:
    days = dates.spans(sentence)
    end = 0
    for match in amounts.PATTERN.finditer(sentence):
        if match.start("digits") < end:
            continue
        start, end = match.span()
        if span := next((span for span in days if span[0] <= match.start("digits") < span[1]), None):
            start, end = span
            result = Result(str(dates.as_written(sentence[start:end])))
        elif compound := _COMPOUND.match(sentence, match.start("digits")):
            end, result = compound.end(), Result(sentence[start : compound.end()].replace(" ", ""))
        elif amount := amounts.read(match[0]):
            # 1,200 and 1.200 are read as in English.
            value = (max if "," in match["digits"] else min)(amount.values, key=abs)
            digits = f"{value:f}".rstrip("0").removesuffix(".") if "." in f"{value:f}" else f"{value:f}"
            result = Result(digits if value else "0", amount.unit)
        else:
            result = Result(match[0])
        yield Mention(start, end, result)
