"""Rewrites a schema as one that the grammar can enforce, and notes what that leaves out."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from reame.request.schemas import Schema, subschemas

if TYPE_CHECKING:
    from regex import Pattern

_FORMATS = ("date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid")
_ANNOTATIONS = {"title", "description"}
# An escape, a class, the opening of a look-around, or any other character.
_PART = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]?|(\(\?<?[=!])|.", re.DOTALL)
# The library writes out each counted repetition, so nested ones multiply.
_MOST_REPETITIONS = 100_000


def simplify(schema: Schema) -> bool:
    """Changes it in place. True if it now allows more, so that a finished value has to be checked."""
    # The check would run such patterns without a time-out.
    may_relax = not any("patternProperties" in each for each in subschemas(schema))
    relaxed = False
    for each in subschemas(schema):
        _drop_idle_keywords(each)
        relaxed |= may_relax and _relax(each)
    return relaxed


def compiled(pattern: str) -> "Pattern[str] | None":
    """None for one that is wrong or too large."""
    import regex  # Unlike `re`, it has a time-out.

    counts = (max(1, int(count[:9])) for count in re.findall(r"\{(\d+)", pattern))
    with suppress(regex.error, RecursionError):
        if math.prod(counts) <= _MOST_REPETITIONS:
            return regex.compile(pattern, cache_pattern=False)
    return None


def _drop_idle_keywords(schema: Schema) -> None:
    if schema.get("uniqueItems") is False:
        del schema["uniqueItems"]
    if schema.get("not") in ({}, True):  # Zod's way to say that a property may be left out.
        schema.clear()
        schema["anyOf"] = [False]
    if "pattern" in schema and schema.get("format") not in _FORMATS:  # The pattern is what it means.
        schema.pop("format", None)
    names = schema.get("propertyNames")
    limits = {k: v for k, v in names.items() if k not in _ANNOTATIONS} if isinstance(names, dict) else names
    if limits in (True, {}, {"type": "string"}):
        del schema["propertyNames"]


def _relax(schema: Schema) -> bool:
    relaxed = "uniqueItems" in schema
    schema.pop("uniqueItems", None)
    if isinstance(pattern := schema.get("pattern"), str):
        plain = "".join(_without_look_around(pattern))
        if plain != pattern and compiled(pattern):
            schema["pattern"] = plain
            return True
    return relaxed


def _without_look_around(pattern: str) -> Iterator[str]:
    depth = 0  # Of the groups within one.
    for part in _PART.finditer(pattern):
        if part[1] or (depth and part[0] == "("):
            depth += 1
        elif not depth:
            yield part[0]
        elif part[0] == ")":
            depth -= 1
