"""Looks for each extracted value in its own document. Small models copy values from a prompt's examples."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from reame.decide.checking.document import Document
from reame.decide.checking.shapes import Shape
from reame.decide.confidence import WHOLE
from reame.files.rows import Json


class Checked(NamedTuple):
    answer: Any
    """With null in place of the guesses."""
    found: dict[str, bool]
    """Whether the text has each string and number that was written, by its path: `items[0].price`."""
    guesses: dict[str, Any]
    """The values that may be null and of which the text has nothing, by their paths."""


def check(answer: Any, schema: Json, text: str) -> Checked:
    document, shape = Document(text), Shape.of(schema)
    found = {path: document.has(value) for path, value in _extracted(answer, shape, "")}
    guesses: dict[str, Any] = {}

    def without_guesses(value: Any, shape: Shape, path: str) -> Any:
        if shape.is_nullable and not shape.offers(value):
            if isinstance(value, str) and not value.strip():
                return None
            read = [found[at] or document.retells(inner) for at, inner in _extracted(value, shape, path)]
            if read and not any(read):
                guesses[path or WHOLE] = value
                return None
        if not isinstance(value, dict | list) or shape.offers(value):
            return value
        kept = [without_guesses(*member) for member in _members(value, shape, path)]
        return dict(zip(value, kept, strict=True)) if isinstance(value, dict) else kept

    return Checked(without_guesses(answer, shape, ""), found, guesses)


def _extracted(value: Any, shape: Shape, path: str) -> Iterator[tuple[str, str | float]]:
    if shape.offers(value):  # It was chosen from a list, and not read.
        return
    if isinstance(value, dict | list):
        for member in _members(value, shape, path):
            yield from _extracted(*member)
    elif not isinstance(value, bool | None) and str(value).strip():
        yield path or WHOLE, value


def _members(value: Json | list[Any], shape: Shape, path: str) -> list[tuple[Any, Shape, str]]:
    if isinstance(value, dict):
        return [
            (inner, shape.field(name), f"{path}.{name}" if path else name) for name, inner in value.items()
        ]
    return [(inner, shape.item(index), f"{path}[{index}]") for index, inner in enumerate(value)]
