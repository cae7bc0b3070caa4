"""Finds the places where a text spells an example's value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

from reame.decide.checking import dates, numbers
from reame.decide.checking.document import plain
from reame.tasks.readouts.equality import PUNCTUATION, value_key, written
from reame.tasks.readouts.spans.spelling import amounts
from reame.tasks.readouts.spans.words import Words

Place = tuple[int, int]
"""The first and the last word."""

_NUMBER_WORDS = 6  # As in "- $ 1 234 567,00".
_DATE_WORDS = 7  # As in "3 rd of March , ' 24".
# A name or an address with a few misread letters still shows where such values stand. A code does not.
_NEAR_LETTERS = 8
_NEAR_SHARE = 0.8


@dataclass(frozen=True)
class Found:
    places: list[Place]
    is_exact: bool = True


def locate(words: Words, value: Any) -> Found:
    """As it is written, or else as a number or date in another spelling, or else with a few differences."""
    text = plain(written(value))
    letters = _Letters(words)
    if isinstance(value, str) and (places := list(_as_written(words, letters, text))):
        return Found(places)
    if not re.match(r"0\d", text) and (wanted := numbers.readings(text) if isinstance(value, str) else None):
        if places := list(_as_number(words, wanted)):
            return Found(places)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        return Found(list(_as_number(words, {Decimal(text)})))
    if days := dates.readings(text):
        return Found(list(_as_date(words, days)))
    return Found([_with_signs(words, place, text) for place in _near(letters, text)], is_exact=False)


class _Letters:
    """The words run together, without punctuation."""

    def __init__(self, words: Words) -> None:
        bare = [PUNCTUATION.sub("", word) for word in words.plain]
        self.text = "".join(bare)
        self.word_at = [index for index, word in enumerate(bare) for _ in word]
        self.bounds = {0, *accumulate(map(len, bare))}


def _as_written(words: Words, letters: _Letters, text: str) -> Iterator[Place]:
    if not (bare := PUNCTUATION.sub("", text)):
        yield from ((index, index) for index, word in enumerate(words.plain) if word == text)
        return
    for found in re.finditer(f"(?={re.escape(bare)})", letters.text):
        start, end = found.start(), found.start() + len(bare)
        if start in letters.bounds and end in letters.bounds:
            place = _with_signs(words, (letters.word_at[start], letters.word_at[end - 1]), text)
            if value_key(words.between(*place)) == value_key(text):
                yield place


def _with_signs(words: Words, place: Place, text: str) -> Place:
    """Takes in the punctuation that the value begins and ends with, where the text has it too."""
    (first, last), signs = place, "".join(text.split())
    for sign in reversed(found[0] if (found := PUNCTUATION.match(signs)) else ""):
        first -= first > 0 and words.plain[first - 1] == sign
    for sign in reversed(found[0] if (found := PUNCTUATION.match(signs[::-1])) else ""):
        last += words.plain[last + 1 : last + 2] == [sign]
    return first, last


def _as_number(words: Words, wanted: set[Decimal]) -> Iterator[Place]:
    is_negative = min(wanted) < 0
    for first, word in enumerate(words.plain):
        if word[:1].isdigit() or (is_negative and word in ("-", "(")):
            lasts = range(first, min(first + _NUMBER_WORDS, len(words)))
            yield from [(first, last) for last in lasts if amounts(words.between(first, last)) & wanted][:1]
        elif word.isalpha() and amounts(word) & wanted:
            yield first, first


def _as_date(words: Words, wanted: set[dates.Day]) -> Iterator[Place]:
    years = {f"{year % 100:02}" for year, _, _ in wanted}
    for at, word in enumerate(words.plain):
        if any(year in word for year in years):  # A date begins or ends with its year.
            before = [(first, at) for first in range(max(0, at - _DATE_WORDS + 1), at)]
            after = [(at, last) for last in range(at, min(at + _DATE_WORDS, len(words)))]
            for place in before + after:
                is_bare = words.plain[place[0]] and words.plain[place[1]]
                if is_bare and dates.readings(plain(words.between(*place))) & wanted:
                    yield place


def _near(letters: _Letters, text: str) -> Iterator[Place]:
    bare = PUNCTUATION.sub("", text)
    if sum(map(str.isalpha, bare)) < _NEAR_LETTERS:
        return
    # The value's eighths vote for where it begins, which spares comparing it with all of a long text.
    size = max(3, len(bare) // 8)
    votes = [
        found.start() - at
        for at in range(0, len(bare) - size + 1, size)
        for found, _ in zip(
            re.finditer(re.escape(bare[at : at + size]), letters.text), range(20), strict=False
        )
    ]
    if not votes:
        return
    slack = len(bare) // 4
    start = max(0, max(sorted(votes), key=lambda at: sum(abs(at - vote) <= slack for vote in votes)) - slack)
    window = letters.text[start : start + len(bare) + 2 * slack]
    blocks = [b for b in SequenceMatcher(None, window, bare, False).get_matching_blocks() if b.size > 1]
    if blocks:
        begin, end = start + blocks[0].a, start + blocks[-1].a + blocks[-1].size
        if sum(block.size for block in blocks) >= _NEAR_SHARE * max(len(bare), end - begin):
            yield letters.word_at[begin], letters.word_at[end - 1]
