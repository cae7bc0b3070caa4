"""Looks for each extracted value in its own document. Small models copy values from a prompt's examples."""

from collections.abc import Iterator
from typing import Any

from reame.decide.checking.document import Document
from reame.decide.checking.shapes import Shape
from reame.files.rows import Json


def check(answer: Any, schema: Json, text: str) -> dict[str, bool]:
    """Whether the text has each string and number of the answer, by its path, as in `items[0].price`."""
    document = Document(text)
    return {path: document.has(value) for path, value in _extracted(answer, Shape.of(schema), "")}


def _extracted(value: Any, shape: Shape, path: str) -> Iterator[tuple[str, str | float]]:
    if shape.offers(value):  # It was chosen from a list, and not read.
        return
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _extracted(inner, shape.field(name), f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _extracted(inner, shape.item(index), f"{path}[{index}]")
    elif not isinstance(value, bool | None) and str(value).strip():
        yield path or "output", value
