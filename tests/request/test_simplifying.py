"""Schemas as pydantic, Zod and Home Assistant write them."""

import json

import jsonschema
import pytest

from reame import RequestError
from reame.request.messages import ToolCall
from reame.request.options import Options
from reame.request.validation import misfit
from tests.support.constraints import closed, start, write
from tests.support.scripted import scripted_engine

HELLO = [{"role": "user", "content": "Hello"}]
DECIMAL = {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}
ADDRESS = {"type": "string", "pattern": r"^(?!\.)(?!.*\.\.)[a-c.(]{1,4}@[a-c]$"}
SET = {"type": "array", "items": {"enum": [1, 2]}, "minItems": 2, "maxItems": 3, "uniqueItems": True}


def tool(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "propertyNames": {"type": "string"}, "additionalProperties": {"type": "null"}},
        closed(note={"anyOf": [{"not": {}}, {"type": "null"}]}),
        closed() | {"properties": {"never": {"not": {}}}},
        {"type": "string", "format": "starts_with", "pattern": "^INV.*"},
        SET | {"uniqueItems": False},
        closed(uniqueItems={"const": {"not": {}}}),
    ],
)
def test_keywords_that_limit_nothing_are_dropped(schema):
    for seed in range(5):
        jsonschema.validate(json.loads(write(start(schema=schema), seed)), schema)


@pytest.mark.parametrize("part", [DECIMAL, ADDRESS, SET, {"anyOf": [{"type": "null"}, SET]}])
def test_what_the_grammar_lets_through_is_refused_exactly_when_it_does_not_fit(part):
    schema, verdicts = closed(it={"$ref": "#/$defs/part"}) | {"$defs": {"part": part}}, set()
    for seed in range(40):
        text = write(start(schema=schema), seed)
        error = misfit(Options.parse({"schema": schema}), text, [])
        assert (error is None) == jsonschema.Draft202012Validator(schema).is_valid(json.loads(text))
        assert error is None or "at 'it'" in str(error)
        verdicts.add(error is None)
    assert verdicts == {True, False}


def test_an_answer_that_does_not_fit_is_an_error_and_is_not_replayed():
    schema = closed(
        tags={"type": "array", "items": {"const": 1}, "minItems": 2, "maxItems": 2, "uniqueItems": True}
    )
    with scripted_engine() as engine:
        for _ in range(2):
            with pytest.raises(RequestError, match="breaks 'uniqueItems' at 'tags'"):
                engine.complete("Go", schema=schema, temperature=0)
        assert engine.complete("Go", schema=schema, max_tokens=3).finish_reason == "length"


def test_a_call_that_does_not_fit_names_its_tool_and_property():
    options = Options.parse({"tools": [tool("send", closed(to=ADDRESS))]})
    assert misfit(options, "", [ToolCall("", "send", '{"to": "a@b"}')]) is None
    assert "'send' breaks 'pattern' at 'to'" in str(
        misfit(options, "", [ToolCall("", "send", '{"to": ".@b"}')])
    )


@pytest.mark.parametrize(
    "schema",
    [
        {"$schema": "https://json-schema.org/draft/2020-12/schema", "pattern": r"^(?!(a|aa)+\1b$)"},
        {"uniqueItems": True, "$ref": "#/$defs/0"}
        | {"$defs": {f"{n}": {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}},
    ],
)
def test_a_check_that_would_take_for_ever_is_given_up(schema):
    error = misfit(Options.parse({"schema": schema}), json.dumps("a" * 60 + "cb"), [])
    assert "cannot be checked" in str(error)


def test_a_function_takes_only_its_arguments_when_a_choice_only_requires_some():
    flags = {"type": "object", "properties": {"hours": {"const": 1}, "minutes": {"const": 2}}}
    timer = tool("timer", flags | {"anyOf": [{"required": ["hours"]}, {"required": ["minutes"]}]})
    with scripted_engine() as engine:
        for seed in range(6):
            [call] = engine.chat(HELLO, tools=[timer], tool_choice="required", seed=seed).tool_calls
            assert set() < json.loads(call.arguments).keys() <= {"hours", "minutes"}


def test_a_refusal_names_the_tool_and_the_property_and_shows_no_grammar():
    tools = [
        tool("fine", closed()),
        tool("send", closed(a={}, to=closed(phone={"type": "string", "format": "tel"}))),
    ]
    with scripted_engine() as engine, pytest.raises(RequestError) as refusal:
        engine.chat(HELLO, tools=tools)
    assert str(refusal.value) == "Invalid tools: in 'send', at 'to.phone', Unknown format: tel."
