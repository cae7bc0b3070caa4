"""Tells each field's kind from a schema, or else from the examples."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from reame.decide.checking.shapes import Shape
from reame.errors import RequestError
from reame.files.rows import Json
from reame.tasks.readouts.equality import label_key, written
from reame.tasks.readouts.examples import Example, Field, Kind, items
from reame.tasks.readouts.spans.locating import locate
from reame.tasks.readouts.spans.words import Words

MOST_LABELS = 1000
_SEARCHED = 50  # Examples that are searched for their values.
_LABEL_WORDS = 3


def fields_of(
    examples: Sequence[Example], schema: Json | None = None, names: Iterable[str] = ()
) -> tuple[Field, ...]:
    """The fields that are named, or else the schema's, or else those that the examples have."""
    shape = Shape.of(schema or {})
    names = list(names) or shape.field_names or [name for example in examples for name in example.values]
    fields = tuple(_field(name, shape.field(name), examples) for name in dict.fromkeys(names))
    for field in fields:
        if len(field.labels) > MOST_LABELS:
            raise RequestError(
                f"The field {field.name!r} has {len(field.labels):,} labels, and a task can learn "
                f"{MOST_LABELS:,}. Merge some, or split the field in two.",
                field.name,
            )
    return fields


def _field(name: str, shape: Shape, examples: Sequence[Example]) -> Field:
    given = [(example.text, example.values[name]) for example in examples if name in example.values]
    values = [value for _, value in given]
    is_array = "array" in _types(shape) or any(isinstance(value, list | tuple) for value in values)
    item = shape.item(0) if is_array else shape
    if labels := _offered(item):
        if is_array:
            return Field(name, Kind.TAGS, labels, separator=next(iter(_marks(values)), None))
        return Field(name, Kind.LABEL, labels)

    types = _types(item)
    every = [each for value in values for each in items(value)]
    if not given or types & {"object", "array"} or any(isinstance(each, dict | list) for each in every):
        return Field(name, Kind.GENERATED)
    if every and all(isinstance(each, bool) for each in every) and not is_array:
        return Field(name, Kind.LABEL, (True, False))

    separator = None
    if not types or is_array:
        separator = next((mark for mark in _marks(values) if is_array or _separates(mark, given)), None)
    field = _from_examples(Field(name, Kind.VALUE, separator=separator), given, is_array or bool(separator))
    return replace(field, type=_type(item, every)) if field.is_copied else field


def _from_examples(field: Field, given: Sequence[tuple[str, Any]], is_plural: bool) -> Field:
    every = [each for _, value in given for each in field.items(value)]
    counts = Counter(map(label_key, every))
    # The share of values that occur only once estimates how often the next one will be new.
    novelty = sum(count == 1 for count in counts.values()) / max(len(every), 1)
    found = _share_found(given, field.separator)
    if found >= (0.9 if novelty < 0.2 else 0.6):
        return replace(field, kind=Kind.LIST if is_plural else Kind.VALUE)

    is_short = median(len(key.split()) for key in counts) <= _LABEL_WORDS and len(counts) <= MOST_LABELS
    # Names may be labels with one example each. Many numbers that never recur are something computed.
    are_names = is_short and (len(every) < 10 or any(map(str.isalpha, "".join(counts))))
    if novelty <= 0.5 or are_names:
        return replace(field, kind=Kind.TAGS if is_plural else Kind.LABEL, labels=_commonest(every))
    return Field(field.name, Kind.GENERATED)


def _share_found(given: Sequence[tuple[str, Any]], separator: str | None) -> float:
    filled = [(text, each) for text, value in given if (each := items(value, separator))]
    sample = [(Words(text), each) for text, each in filled[:: len(filled) // _SEARCHED + 1]]
    places = [locate(words, item) for words, each in sample for item in each]
    # A summary is often near its text without being a copy.
    return sum(bool(p.places) * (1 if p.is_exact else 0.5) for p in places) / len(places) if places else 1


def _marks(values: Sequence[Any]) -> list[str]:
    """What might stand between the items of one cell."""
    texts = [value for value in values if isinstance(value, str)]
    return [mark for mark in ("; ", ";", " | ", "|", ", ", ",", "\n") if any(mark in text for text in texts)]


def _separates(mark: str, given: Sequence[tuple[str, Any]]) -> bool:
    """Whether the parts are in the text where the whole is not, or else recur in other company."""
    joined = [(text, value) for text, value in given if len(items(value, mark)) > 1]
    if _share_found(joined, None) >= 0.5:
        return False
    wholes = {label_key(value) for _, value in given if items(value)}
    parts = Counter(part for whole in wholes for part in set(items(whole, mark)))
    if mark == "," and all(part.lstrip("-").replace(".", "").isdigit() for part in parts):
        return False  # A decimal comma.
    recurring = sum(count for count in parts.values() if count > 1) / parts.total()
    stand_alone = any(count > 1 and part in wholes for part, count in parts.items())
    return _share_found(joined, mark) >= 0.9 or recurring >= (0.5 if stand_alone else 0.8)


def _commonest(labels: Sequence[Any]) -> tuple[Any, ...]:
    """Each label once, in the spelling that is used most."""
    spellings = {written(label): label for label in labels}
    chosen: dict[str, Any] = {}
    for spelling, _ in Counter(map(written, labels)).most_common():
        label = spellings[spelling]
        chosen.setdefault(label_key(label), label.strip() if isinstance(label, str) else label)
    return tuple(chosen[key] for key in sorted(chosen))


def _offered(shape: Shape) -> tuple[Any, ...]:
    offered = [label for each in shape.schemas for label in each.get("enum", ())]
    offered += [each["const"] for each in shape.schemas if "const" in each]
    offered += [True, False] * (not offered and _types(shape) - {"null"} == {"boolean"})
    offered += [None] * (bool(offered) and any(each.get("type") == "null" for each in shape.schemas))
    return tuple({label_key(label): label for label in offered}.values()) if offered != [None] else ()


def _types(shape: Shape) -> set[str]:
    return {name for each in shape.schemas for name in items(each.get("type"))}


def _type(shape: Shape, values: Sequence[Any]) -> str | None:
    if any(each.get("format") == "date" for each in shape.schemas):
        return "date"
    declared = [name for name in ("string", "number", "integer") if name in _types(shape)]
    are_numbers = values and all(isinstance(value, int | float) for value in values)
    return declared[0] if declared else "number" if are_numbers else None
