"""The numbers in a text. One that could be read two ways, as 1.234 can, counts as both."""

import re
from decimal import Decimal

_RUN = re.compile(r"\d+(?:[.,']\d+)*|(?<![\w.])\.\d+")
_SPACED_RUN = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
# Groups of two are India's.
_SPELLINGS = [
    re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}]\d\d)*(?:[{group}]\d{{3}})+)(?:[{point}](\d+))?")
    for group, point in ((",' ", "."), (".' ", ","))
]
_MINUS_BEFORE = re.compile(r"(?<!\w)[-(] ?(?:[^\w\s]|[a-z]{3})? ?$")
_WORDS = re.findall(r"\w+", "zero one two three four five six seven eight nine ten eleven twelve")


def find(text: str) -> set[Decimal]:
    found = {Decimal(_WORDS.index(word)) for word in re.findall(r"\w+", text) if word in _WORDS}
    for run in (*_RUN.finditer(text), *_SPACED_RUN.finditer(text)):
        # What is no number as a whole is several, as in a date or a list.
        amounts = readings(run[0]) or set(map(Decimal, re.findall(r"\d+", run[0])))
        found |= amounts
        if _MINUS_BEFORE.search(text, max(0, run.start() - 6), run.start()) or text.startswith(
            "-", run.end()
        ):
            found |= {-amount for amount in amounts}
    return found


def readings(text: str) -> set[Decimal]:
    """None unless the whole text is a number."""
    sign, digits = ("-", text[1:]) if text.startswith("-") else ("", text)
    matches = (spelling.fullmatch(digits) for spelling in _SPELLINGS if digits)
    return {Decimal(f"{sign}0{''.join(filter(str.isdigit, m[1]))}.{m[2] or 0}") for m in matches if m}
