import json
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from reame import RequestError
from reame.request.constraints import check_schema
from reame.request.options import Options
from tests.support.constraints import closed, start, write


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    puppies: "list[Dog]"


class Owner(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    nickname: str | None = Field(description="What friends say.")


@pytest.mark.parametrize(
    "schema",
    [
        {},
        closed(),
        {"type": "object"},
        {"type": "string", "pattern": "ab"},
        {"type": "string", "minLength": 3, "maxLength": 2000},
        {"type": "number", "minimum": 0.25, "exclusiveMaximum": 0.5},
        {
            "type": "array",
            "prefixItems": [{"const": None}, {"type": "boolean"}],
            "items": False,
            "minItems": 2,
        },
        {"enum": ["sì", "日本", 'a "b"\n', 3]},
        closed(day={"type": "string", "format": "date"}, id={"type": "string", "format": "uuid"}),
        Owner.model_json_schema(),
    ],
)
def test_whatever_the_mask_allows_is_valid(schema):
    for seed in range(10):
        value = json.loads(write(start(schema=schema), seed))
        jsonschema.validate(value, schema, format_checker=jsonschema.FormatChecker())


def test_the_layout_is_fixed_and_keys_come_in_the_schemas_order():
    pair = {"type": "array", "items": {"const": 1}, "minItems": 2, "maxItems": 2}
    assert write(start(schema=closed(b=pair, a=closed())), 0) == '{"b": [1, 1], "a": {}}'


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (closed(a=closed(tags={"type": "array", "contains": {}})), "at 'a.tags', Reame cannot enforce"),
        ({"not": {"type": "null"}}, "not"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "oneOf"),
        ({"type": "string", "format": "phone"}, "format"),
        ({"type": "string", "pattern": "(?=a{9999}{9999})b"}, "look-around"),
        ({"type": "strng"}, "strng"),
        ({"$ref": "#/$defs/missing"}, "missing"),
        ({"$ref": "other.json"}, "other.json"),
        ({"type": "integer", "minimum": 3, "maximum": 2}, "minimum"),
        ({"$ref": "#"}, "no value"),
        ({"enum": [1, {"id": 2**53 + 1}]}, "'enum'"),
        ({"description": "a" * 300_000}, "256 KiB"),
        ({"x-guidance": {"lenient": True}}, "x-guidance"),
    ],
)
@pytest.mark.parametrize("check", [start, lambda **given: check_schema(Options.parse(given))])
def test_what_cannot_be_enforced_is_refused_by_name(check, schema, words):
    with pytest.raises(RequestError) as refused:
        check(schema=schema)
    assert refused.value.param == "schema"
    assert words in str(refused.value)
    assert "\n" not in str(refused.value)


def test_a_long_chain_of_references_does_not_overflow_the_stack():
    links = {f"{at}": {"$ref": f"#/$defs/{at + 1}"} for at in range(7500)} | {"7500": {"type": "null"}}
    assert write(start(schema={"$ref": "#/$defs/0", "$defs": links}), 0) == "null"
