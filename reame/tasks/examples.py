"""Examples as callers give them, and as they are kept."""

import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_json

from reame.config.text import with_line_feeds
from reame.errors import RequestError
from reame.files.rows import Json, column_key, listed, parse_json
from reame.memory.ownership import digest, hash_tags
from reame.request.messages import read_text

MOST_EXAMPLES = 100_000
LONGEST_TEXT = 200_000
MOST_CHARACTERS = 200_000_000
"""Of all the texts and values of one task."""
_LONGEST_VALUES = 50_000
_LONE_FIELD = "label"

Tags = str | Iterable[str] | None
GivenExample = tuple[str, Any] | tuple[str, Any, Tags]


@dataclass(frozen=True, kw_only=True)
class StoredExample:
    id: str
    text: str
    values: Json
    """A field that is left out was not given. None means that the text does not have it."""
    by_teacher: frozenset[str] = frozenset()
    """The fields that are model-labelled."""
    tags: frozenset[str] = frozenset()
    """Hashed source tags."""

    def corrected_by(self, newer: "StoredExample") -> "StoredExample":
        """The newer values count, but a teacher's never replace a person's."""
        persons = self.values.keys() - self.by_teacher
        taken = {
            name: value for name, value in newer.values.items() if name not in persons & newer.by_teacher
        }
        return replace(
            self,
            values=self.values | taken,
            by_teacher=self.by_teacher.difference(taken) | newer.by_teacher.intersection(taken),
            tags=self.tags | newer.tags,
        )

    @property
    def checksum(self) -> bytes:
        """Of all that a fit learns from it."""
        return digest(self.text, json.dumps([self.values, sorted(self.by_teacher)], sort_keys=True))


@dataclass(frozen=True, kw_only=True)
class Taught:
    """How many of the texts were new, had a value changed or added, or were known as they are."""

    added: int
    corrected: int
    unchanged: int
    ids: tuple[str, ...]
    """Of each example that was given."""
    notes: tuple[str, ...] = ()
    """What the fit found amiss with these examples, or with a field."""


def example_id(text: str) -> str:
    """Equal for texts that differ only in how they were saved."""
    return f"ex_{digest('example', unicodedata.normalize('NFC', with_line_feeds(text).strip()))[:12].hex()}"


def read_ids(ids: Iterable[str]) -> list[str]:
    """Each once."""
    given = [*ids] if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    if not all(isinstance(each, str) for each in given):
        raise RequestError("Name the examples by their ids, which start with 'ex_'.", "example")
    return [*dict.fromkeys(given)]


def read_task_text(text: object, name: str, param: str = "text") -> str:
    if not isinstance(text, str) or not text.strip():
        raise RequestError(f"{name} must be text, and not blank.", param)
    if len(text) > LONGEST_TEXT:
        raise RequestError(f"{name} has {len(text):,} characters, and may have {LONGEST_TEXT:,}.", param)
    return read_text(text, name)


def read_tags(tags: Any) -> frozenset[str]:
    given = (
        []
        if tags is None
        else [*tags]
        if isinstance(tags, Iterable) and not isinstance(tags, str)
        else [tags]
    )
    return frozenset().union(*(hash_tags(read_text(each, "user")) for each in given))


def read_examples(
    given: Iterable[GivenExample], fields: Sequence[str], *, user: Tags = None, teacher: bool = False
) -> list[StoredExample]:
    """With no `fields` yet, any are taken, each as it is first spelt."""
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise RequestError("The examples must be a list of (text, values) pairs.", "examples")
    spellings, common_tags = {column_key(name): name for name in fields}, read_tags(user)
    examples: list[StoredExample] = []
    for number, each in enumerate(given, start=1):
        if number > MOST_EXAMPLES:
            raise too_many()
        if not isinstance(each, tuple | list) or len(each) not in (2, 3):
            raise RequestError(f"Example {number} must be a pair of a text and its values.", "examples")
        text = read_task_text(each[0], f"The text of example {number}", "examples")
        values: Json = {}
        for name, value in _read_values(each[1], number, fields).items():
            if fields and column_key(name) not in spellings:
                raise _unknown(name, number, fields)
            if (spelt := spellings.setdefault(column_key(name), name)) in values:
                raise RequestError(f"Example {number} has the field {spelt!r} twice.", "examples")
            values[spelt] = value
        examples.append(
            StoredExample(
                id=example_id(text),
                text=text,
                values=values,
                by_teacher=frozenset(values if teacher else ()),
                tags=common_tags.union(*map(read_tags, each[2:])),
            )
        )
    return examples


def too_many() -> RequestError:
    message = f"A task holds {MOST_EXAMPLES:,} examples, with {MOST_CHARACTERS:,} characters in all."
    return RequestError(f"{message} None of these was added.", "examples", "task_full")


def _read_values(given: object, number: int, fields: Sequence[str]) -> Json:
    """Dates and decimals become text, numpy's numbers plain ones, and pandas' NaN None."""
    try:
        text = to_json(given, fallback=lambda value: value.tolist()).decode()
        values = parse_json(text)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"The values of example {number} cannot be JSON: {error}", "examples") from None
    if len(text) > _LONGEST_VALUES:
        raise RequestError(f"The values of example {number} pass {_LONGEST_VALUES:,} characters.", "examples")
    if values == {}:
        raise RequestError(f"Example {number} has no values.", "examples")
    if not isinstance(values, dict) and len(fields) > 1:
        raise RequestError(f"Example {number} must name its values as {listed(fields)}.", "examples")
    return values if isinstance(values, dict) else {fields[0] if fields else _LONE_FIELD: values}


def _unknown(name: str, number: int, fields: Sequence[str]) -> RequestError:
    return RequestError(
        f"Example {number} has the unknown field {name[:60]!r}. The task's fields are {listed(fields)}. "
        "To add one, name it in the task's schema or fields.",
        "examples",
        "unknown_field",
    )
