"""What a task says of a text."""

from dataclasses import dataclass
from typing import Any, Literal

Span = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class FieldAnswer:
    value: Any
    confidence: float | None
    """From 0 to 1. None for a teacher's value."""
    source: Literal["given", "learned", "model", "teacher"]
    span: Span | list[Span] | None
    """Where the text has a copied value, as its start and end in characters. A list has one for each item."""
    sure: bool
    """Whether it needs no review."""
    problem: str | None = None
    """Why it has no value, if it could not be answered."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """`answer[name]` is the answer to one field."""

    fields: dict[str, FieldAnswer]
    version: str
    """Of the task that gave it."""
    text: str
    """The values as JSON, or a lone label as itself."""

    def __getitem__(self, name: str) -> FieldAnswer:
        return self.fields[name]

    @property
    def values(self) -> dict[str, Any]:
        return {name: field.value for name, field in self.fields.items()}

    @property
    def sure(self) -> bool:
        """Whether every field is."""
        return all(field.sure for field in self.fields.values())
