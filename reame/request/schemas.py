"""JSON and JSON Schemas, as data."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PydanticUserError

Schema = dict[str, Any]

MOST_DEPTH = 128
_HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}
_HOLD_VALUES = {"const", "enum", "default", "examples"}


def to_json(value: object) -> str:
    """Raises ValueError for what is not JSON, or is nested deeply enough to overflow a native stack."""
    level: list[Any] = [value]
    for _ in range(MOST_DEPTH):
        containers = (each.values() if isinstance(each, dict) else each for each in level if _nests(each))
        level = [inner for container in containers for inner in container if _nests(inner)]
    if level:
        raise ValueError(f"it is nested more than {MOST_DEPTH} deep")
    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False).encode().decode()
    except (TypeError, ValueError) as error:
        raise ValueError(f"it is not JSON ({error})") from None


def is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return True
    return False


def _nests(value: object) -> bool:
    return isinstance(value, dict | list | tuple)


def subschemas(schema: object) -> Iterator[Schema]:
    """The schema itself, and all those inside it."""
    if isinstance(schema, list):
        for each in schema:
            yield from subschemas(each)
    elif isinstance(schema, dict):
        yield schema
        for keyword, value in schema.items():
            if keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                yield from subschemas(list(value.values()))
            elif keyword not in _HOLD_VALUES:
                yield from subschemas(value)


def named_parts(schema: object, within: str = "") -> Iterator[tuple[str, Schema]]:
    """Every property's schema with its dotted path, each before those inside it."""
    if isinstance(schema, list):
        for each in schema:
            yield from named_parts(each, within)
    elif isinstance(schema, dict):
        properties = schema.get("properties")
        for name, part in properties.items() if isinstance(properties, dict) else ():
            if isinstance(part, dict):
                yield within + name, part
                yield from named_parts(part, f"{within}{name}.")
        for keyword in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
            yield from named_parts(schema.get(keyword), within)


def schema_of(model: type[BaseModel]) -> Schema:
    """Without the extra keys that pydantic would allow and then drop. Raises ValueError."""
    try:
        schema = model.model_json_schema()
    except PydanticUserError as error:
        raise ValueError(f"it has no JSON Schema ({error.message})") from None
    for each in subschemas(schema):
        if "properties" in each:
            each.setdefault("additionalProperties", False)
    return schema


def moved(text: str, place: Sequence[str | int]) -> Schema:
    """The schema in `text`, with its references mended for standing at `place` in another."""
    schema: Schema = json.loads(text)
    root = "/".join(["#", *map(str, place)])
    own_name = str(schema.pop("$id", "")).removesuffix("#")  # It would stay the base of its references.
    for each in subschemas(schema):
        if isinstance(target := each.get("$ref"), str):
            name, _, pointer = target.partition("#")
            if name in ("", own_name):
                each["$ref"] = root + pointer if pointer[:1] in ("", "/") else f"#{pointer}"
    return schema
