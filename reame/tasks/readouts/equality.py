"""When two values count as the same."""

import json
import re
from decimal import Decimal
from typing import Any

from reame.decide.checking.document import plain
from reame.tasks.readouts.examples import items

PUNCTUATION = re.compile(r"[\s.,;:!?'\"()\[\]/\\*_|、。-]+")
# "1.500" keeps its zeros, since it may be fifteen hundred.
_IDLE_ZEROS = re.compile(r"(?<=\d)(?![.,]\d{3}$)(?:[.,]0+|([.,]\d*[1-9])0+)$")
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")


def same_value(one: Any, other: Any) -> bool:
    """Case, spaces, punctuation and the order of a list do not count. What changes a number does."""
    return {value_key(item) for item in items(one)} == {value_key(item) for item in items(other)}


def value_key(value: Any) -> str:
    text = plain(written(value))
    if _NUMBER.fullmatch(text):
        return _IDLE_ZEROS.sub(r"\1", text)

    def gap(found: re.Match[str]) -> str:
        before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        return "/" if before.isdigit() and after.isdigit() and found[0].strip() else ""

    return PUNCTUATION.sub(gap, text) or text


def label_key(label: Any) -> str:
    """Labels differ by their punctuation too, as the grades "A" and "A-" do."""
    return _IDLE_ZEROS.sub(r"\1", text) if _NUMBER.fullmatch(text := _spaced(label)) else text


def written(value: Any) -> str:
    if isinstance(value, float):
        return f"{Decimal(str(value)):f}"
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _spaced(label: Any) -> str:
    return " ".join(plain(written(label)).split())
