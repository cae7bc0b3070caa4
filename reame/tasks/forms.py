"""The two forms in which a prompted model gives a task's fields: a lone label, or else a JSON object."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from reame.decide.checking.shapes import Shape
from reame.files.rows import Json, parse_json
from reame.reply import Reply
from reame.request.options import MOST_SEQUENCES
from reame.tasks.readouts.examples import Example, Field, Kind

_LONGEST_LABEL = 200
# A small model may go on and on. These bounds close its JSON before it runs out of tokens.
_SHORTEST_BOUND = 200
_FEWEST_ITEMS = 10
_MOST_TOKENS = 2048
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_TYPES: dict[type, str] = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}

Said = dict[str, tuple[Any, float]]
"""Each field's value, and the probability that the model gave it."""


class LabelForm:
    def __init__(self, field: Field) -> None:
        self._name = field.name
        self.options: Json = {"labels": field.labels}

    def write(self, values: Mapping[str, Any]) -> str:
        return str(values[self._name])

    def read(self, reply: Reply) -> Said:
        assert reply.classification is not None
        return {self._name: (reply.classification.label, reply.classification.confidence)}


class JsonForm:
    def __init__(self, schema: Json, bytes_of: Callable[[int], bytes]) -> None:
        self._names = list(schema["properties"])
        self._bytes_of = bytes_of
        self.options: Json = {"schema": schema, "logprobs": 0, "max_tokens": _MOST_TOKENS}

    def write(self, values: Mapping[str, Any]) -> str:
        return json.dumps({name: values[name] for name in self._names if name in values}, ensure_ascii=False)

    def read(self, reply: Reply) -> Said:
        """An answer that was cut short lacks its last fields."""
        assert reply.logprobs is not None
        ends = list(accumulate(len(self._bytes_of(token)) for token in reply.logprobs.tokens.tolist()))
        tokens = list(zip([0, *ends], ends, reply.logprobs.values.tolist(), strict=False))
        return {
            name: (
                value,
                math.exp(sum(score for begin, end, score in tokens if begin < stop and end > start)),
            )
            for name, value, start, stop in _members(reply.text)
        }


def form_for(
    fields: Sequence[Field],
    schema: Json | None,
    examples: Sequence[Example],
    bytes_of: Callable[[int], bytes],
) -> LabelForm | JsonForm:
    labels = fields[0].labels if len(fields) == 1 and fields[0].kind is Kind.LABEL else ()
    are_names = all(isinstance(label, str) and 0 < len(label) <= _LONGEST_LABEL for label in labels)
    if are_names and 1 < len(labels) <= MOST_SEQUENCES:
        return LabelForm(fields[0])
    root, properties = schema or {}, {}
    for field in fields:
        values = [example.values[field.name] for example in examples if field.name in example.values]
        declared = Shape.of(root).field(field.name).schemas
        properties[field.name] = _bounded(declared[0] if declared else _inferred(field, values), values)
    shared = {word: root[word] for word in ("$defs", "definitions") if word in root}
    closed = {"properties": properties, "required": list(properties), "additionalProperties": False}
    return JsonForm({"type": "object"} | closed | shared, bytes_of)


def _inferred(field: Field, values: Sequence[Any]) -> Json:
    if field.is_chosen and not field.separator:
        one = {"enum": list(field.labels)}
        return {"type": "array", "items": one} if field.is_plural else one
    types = {_TYPES[type(value)] for value in values if value is not None} or {"string"}
    return {"type": sorted(types | {"null"} if field.is_copied or None in values or not values else types)}


def _bounded(schema: Json, values: Sequence[Any]) -> Json:
    """To twice what the examples have, unless the schema has bounds of its own."""
    types = schema.get("type", ())
    longest = {
        kind: 2 * max((len(v) for v in values if isinstance(v, kind)), default=0) for kind in (str, list)
    }
    bounds = {}
    if "string" in types and not schema.keys() & {"enum", "const", "format", "pattern", "minLength"}:
        bounds["maxLength"] = max(_SHORTEST_BOUND, longest[str])
    if "array" in types and "minItems" not in schema:
        bounds["maxItems"] = max(_FEWEST_ITEMS, longest[list])
    return bounds | schema


def _members(text: str) -> Iterator[tuple[str, Any, int, int]]:
    """Each whole member of a JSON object: its name, its value, and the bytes in which that lies."""
    end = 0
    while key := _KEY.match(text, end):
        try:
            _, end = json.JSONDecoder().raw_decode(text, key.end())
        except ValueError:
            return
        if end < len(text):  # Or it may be the first digits of a number.
            value = parse_json(text[key.end() : end])
            yield json.loads(key[1]), value, len(text[: key.end()].encode()), len(text[:end].encode())
