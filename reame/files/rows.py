"""An input's rows, and how their columns are named."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from reame.errors import ConfigError

Json = dict[str, Any]

# Far more than data has, and few enough to be written again by recursion.
_DEEPEST_JSON = 200
_encode = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class Row:
    fields: Json
    """Its own, which the output repeats."""
    error: str = ""
    content: Json = field(default_factory=dict)
    """What a prompt sees besides, or instead: a document's text, or all the columns that share a name."""
    doubt: str = ""
    """Why a person should look at it, though it could be read."""


class Number(float):
    """A JSON number that a float would spell otherwise, such as 1.10, or one of twenty digits."""

    digits: str


def parse_json(text: str) -> Any:
    """Gives nothing that an output in JSON could not hold.

    NaN, which pandas writes for an empty cell, is null. A number too large for a float stays text.
    """
    value = _decode(text)
    if text.count("[") + text.count("{") > _DEEPEST_JSON:
        level = [value] if isinstance(value, dict | list) else []
        for _ in range(_DEEPEST_JSON):
            nested = (each.values() if isinstance(each, dict) else each for each in level)
            level = [item for each in nested for item in each if isinstance(item, dict | list)]
        if level:
            raise ValueError("it is nested too deeply")
    return value


def dump_json(value: object) -> str:
    """As `json.dumps`, but what `parse_json` has read keeps its digits."""
    if isinstance(value, dict):
        return (
            "{" + ", ".join([f"{_encode(str(key))}: {dump_json(item)}" for key, item in value.items()]) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(dump_json, value)) + "]"
    return value.digits if isinstance(value, Number) else _encode(value)


def _number(digits: str) -> float | str:
    if repr(plain := float(digits)) == digits:
        return plain
    number = Number(plain)
    number.digits = digits
    return number if math.isfinite(plain) else digits


_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None, parse_float=_number).decode


def column_key(name: str) -> str:
    """Equal for names that differ in case and spacing, so that `{order_id}` finds "Order ID"."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold())


def matching(name: str, columns: Iterable[str]) -> list[str]:
    """The columns that `name` could mean. One that is spelt exactly so is the only one."""
    alike = [column for column in columns if column_key(column) == column_key(name)]
    return [column for column in alike if column == name] or alike


def check_columns(wanted: Iterable[str], columns: Iterable[str]) -> None:
    columns = list(columns)
    for name in wanted:
        if not (found := matching(name, columns)):
            raise ConfigError(f"There is no column {name!r}. The columns are: {listed(columns)}.")
        if len(found) > 1:
            raise ConfigError(f"The column {name!r} could be any of {listed(found)}. Rename all but one.")


def listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names)


def unused_name(name: str, taken: Iterable[str]) -> str:
    """The name for a column of ours, which never takes the place of one of the user's."""
    keys = set(map(column_key, taken))
    while column_key(name) in keys:
        name = f"output_{name}"
    return name
