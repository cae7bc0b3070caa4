"""Numbers with a currency or a unit."""

import re
from decimal import Decimal
from typing import NamedTuple

from reame.decide.checking import numbers

# The ways to write each. A dollar is any dollar.
_UNITS = (
    "usd $ us$ dollar dollars",
    "eur € euro euros",
    "gbp £",
    "jpy ¥ 円 yen",
    "inr ₹ rs rupee rupees",
    "myr rm ringgit",
    "brl r$",
    "pln zł",
    "czk kč",
    "rub ₽",
    "krw ₩",
    "try ₺",
    "idr rp",
    *(
        "chf",
        "cad",
        "aud",
        "nzd",
        "sgd",
        "hkd",
        "cny",
        "mxn",
        "zar",
        "aed",
        "thb",
        "huf",
        "sek",
        "nok",
        "dkk",
        "kr",
    ),
    "% percent",
    "cent cents",
    "mg",
    "g gram grams",
    "kg kilogram kilograms",
    "lb lbs pound pounds",
    "mm",
    "cm",
    "m meter meters metre metres",
    "km kilometer kilometers kilometre kilometres",
    "inch inches",
    "ft foot feet",
    "mile miles",
    "ml",
    "l liter liters litre litres",
    "second seconds",
    "min minute minutes",
    "h hour hours",
    "day days",
    "week weeks",
    "month months",
    "year years",
    "am",
    "pm",
)
_NAMES = {name: names.split()[0] for names in _UNITS for name in names.split()}
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}


def _any_of(names: list[str]) -> str:
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return rf"(?<![^\W\d])(?:{longest_first})(?![^\W\d])"


_BEFORE = list(_NAMES)[: list(_NAMES).index("%")]
PATTERN = re.compile(
    rf"(?P<sign>(?<![\w)])-)?(?:(?P<before>{_any_of(_BEFORE)})\.? ?(?P<late_sign>-)?)?"
    r"(?P<digits>\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,']\d+)*|(?<![\w.])\.\d+)"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?(?: ?(?P<after>{_any_of(list(_NAMES))}))?"
)


class Amount(NamedTuple):
    values: set[Decimal]
    """More than one where the digits can be read in two ways."""
    unit: str


def read(text: str) -> Amount | None:
    """None unless the whole text, which must be `plain`, is one amount."""
    if not (match := PATTERN.fullmatch(text)):
        return None
    sign = "-" if match["sign"] or match["late_sign"] else ""
    scale = _SCALES.get(match["scale"], 0)
    values = {value.scaleb(scale) if scale else value for value in numbers.readings(sign + match["digits"])}
    return Amount(values, _NAMES.get(match["before"] or match["after"], "")) if values else None


def units_agree(one: str, other: str) -> bool:
    return one == other or not (one and other)
