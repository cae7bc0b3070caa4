"""What a read-out says of a text, and of itself."""

from dataclasses import dataclass
from typing import Any

from reame.tasks.readouts.examples import Kind


@dataclass(frozen=True)
class Guess:
    value: Any
    confidence: float
    span: Any = None
    """Where the text has the value, as (start, end) in characters. A list has one for each of its items."""
    sure: bool = False


@dataclass(frozen=True)
class Prediction:
    fields: dict[str, Guess]
    familiar: bool
    """False if the text is unlike every example. Then nothing is sure."""
    nearest: int
    """The index of the example that is most like the text."""


@dataclass(frozen=True)
class Doubt:
    example: int
    message: str


@dataclass(frozen=True)
class FieldReport:
    kind: Kind
    layer: int
    penalty: float
    features: tuple[str, ...]
    examples: int = 0
    accuracy: float | None = None
    """On examples that were held out. None with a single example."""
    sure_share: float = 0
    doubts: tuple[Doubt, ...] = ()
