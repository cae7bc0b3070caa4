"""How well a task does, and what is known of it without a model."""

from dataclasses import dataclass
from typing import Literal

from reame.tasks.definition import Definition


@dataclass(frozen=True, kw_only=True)
class FieldReport:
    kind: str
    """One of label, tags, value, list and generated."""
    source: Literal["learned", "model"]
    """Whether a read-out answers, or the prompted model."""
    examples: int
    accuracy: float | None = None
    """On examples that were held out. None when there are too few, and for generated text."""
    sure_share: float = 0
    layer: int | None = None
    penalty: float | None = None
    features: str | None = None
    problem: str | None = None
    """Why it cannot be answered yet."""


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """An example that contradicts the others, or whose value is not in its text."""

    example: str
    """Its id."""
    field: str
    text: str
    """The start of its text."""
    message: str


@dataclass(frozen=True, kw_only=True)
class Report:
    version: str
    model: str
    examples: int
    fields: dict[str, FieldReport]
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Period:
    """The answers that one version of a task gave within one hour."""

    started_at: float
    examples: int
    answers: int
    sure: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    name: str
    version: str
    created_at: float
    definition: Definition
    examples: int
    model_labelled: int
    """How many of the examples have a value from a teacher."""
    report: Report | None
    """Of the last fit, which may be of an earlier version."""
    history: tuple[Period, ...]
    """Oldest first."""
