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


@dataclass(frozen=True)
class Row:
    fields: Json
    """Its own, which the output repeats."""
    error: str = ""
    content: Json = field(default_factory=dict)
    """Columns that a prompt may use, but that are too long to repeat."""


def parse_json(text: str) -> Any:
    """Gives nothing that an output in JSON could not hold.

    NaN, which pandas writes for an empty cell, is null. A number too large for a float stays text.
    """
    return json.loads(
        text,
        strict=False,
        parse_constant=lambda _: None,
        parse_float=lambda digits: float(digits) if math.isfinite(float(digits)) else digits,
    )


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
