"""What is learned from, and what is learned: examples, and the fields of a task."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

# A teacher is a model, and is sometimes wrong. Where the two disagree, one person outweighs three teachers.
_TEACHER_WEIGHT = 0.3


class Kind(str, Enum):
    LABEL = "label"
    TAGS = "tags"
    VALUE = "value"
    LIST = "list"
    GENERATED = "generated"


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    labels: tuple[Any, ...] = ()
    """Of one label or several tags: all that may be answered, with or without an example."""
    type: str | None = None
    """Of copied values: "string", "number", "integer" or "date", if the schema or the examples fix it."""
    separator: str | None = None
    """What stands between tags or values that are written in one string, as in a sheet's cell."""

    @property
    def is_copied(self) -> bool:
        return self.kind in (Kind.VALUE, Kind.LIST)

    @property
    def is_chosen(self) -> bool:
        return self.kind in (Kind.LABEL, Kind.TAGS)

    @property
    def is_plural(self) -> bool:
        return self.kind in (Kind.TAGS, Kind.LIST)

    def items(self, value: Any) -> list[Any]:
        return items(value, self.separator)

    def value(self, items: Sequence[Any]) -> Any:
        """The inverse of `items`."""
        if not self.is_plural:
            return items[0] if items else None
        return self.separator.join(map(str, items)) or None if self.separator else list(items)


@dataclass(frozen=True)
class Example:
    text: str
    values: Mapping[str, Any]
    """A field that is missing was not given. One that is None or empty is absent from the text."""
    by_teacher: frozenset[str] = frozenset()
    """The fields that a model labelled."""

    def weight(self, field: Field) -> float:
        if field.name not in self.values:
            return 0
        if field.kind is Kind.LABEL and not field.items(self.values[field.name]) and None not in field.labels:
            return 0
        return _TEACHER_WEIGHT if field.name in self.by_teacher else 1

    @property
    def fingerprint(self) -> bytes:
        content = json.dumps([self.text, dict(self.values), sorted(self.by_teacher)], sort_keys=True)
        return hashlib.blake2b(content.encode(), digest_size=16).digest()


def items(value: Any, separator: str | None = None) -> list[Any]:
    """A value as a list, without what is blank."""
    if isinstance(value, str) and separator:
        value = [part.strip() for part in value.split(separator.strip(" "))]
    listed = value if isinstance(value, list | tuple) else [value]
    return [item for item in listed if item is not None and str(item).strip()]
