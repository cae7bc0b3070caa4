"""The dates in a text. One that could be read two ways, as 01/02/2024 can, counts as both."""

import re
from collections.abc import Iterator

Day = tuple[int, int, int]

# In English, German, French, Spanish, Italian, Portuguese and Dutch. Three letters or more stand for a name.
_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o)?"
_NAME = r"(?P<month>[^\W\d_]{3,})"
_YEAR = r"'?(?P<year>\d{4}|\d\d)"
_GAP = r"[\s.,/-]*(?:(?:of|de|del)\s+)?"
_MARK = r" ?[./-] ?"
_SPELLINGS = [
    re.compile(rf"(?<!\d){spelling}(?!\d)")
    for spelling in (
        r"(?P<year>\d{4}) ?[./年-] ?(?P<month>\d\d?) ?[./月-] ?(?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}{_MARK}(?P<month>\d\d?){_MARK}{_YEAR}",
        rf"(?P<month>\d\d?){_MARK}{_DAY}{_MARK}{_YEAR}",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"\b{_NAME}{_GAP}{_DAY}(?!\d){_GAP}{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}{_GAP}{_DAY}",
    )
]
_MIDNIGHT = re.compile(r"[t ]00:00(:00)?z?$")


def find(text: str) -> set[Day]:
    return {day for match in _matches(text) for day in _days(match)}


def spans(text: str) -> list[tuple[int, int]]:
    """Where the dates stand, from the first on. Some may overlap."""
    return sorted(match.span() for match in _matches(text) if any(_days(match)))


def readings(text: str) -> set[Day]:
    """None unless the whole text is a date."""
    return set(as_written(text))


def as_written(text: str) -> list[Day]:
    """The readings, with the day first where it may be. So 01/02/2024 and 02/01/2024 give different lists."""
    matches = (spelling.fullmatch(_MIDNIGHT.sub("", text)) for spelling in _SPELLINGS)
    return list(dict.fromkeys(day for match in matches if match for day in _days(match)))


def _matches(text: str) -> Iterator[re.Match[str]]:
    # At every place, since a false match such as "12 on 03" may overlap a true one.
    starts = [word.start() for word in re.finditer(r"\d+|[^\W\d_]+", text)]
    return filter(None, (spelling.match(text, start) for spelling in _SPELLINGS for start in starts))


def _days(match: re.Match[str]) -> Iterator[Day]:
    year, month = int(match["year"]), match["month"]
    named = (number for number, names in enumerate(_MONTHS, start=1) if f" {month}" in f" {names}")
    for number in [int(month)] if month.isdigit() else named:
        for century in (0,) if year >= 100 else (1900, 2000):
            if 1 <= number <= 12:
                yield century + year, number, int(match["day"])
