"""Functions that the model may call, and the plain form of a call, which any model can be held to.

The plain form is one JSON object: {"name": "weather", "arguments": {"city": "Turin"}}.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from reame.request.messages import Message, ToolCall
from reame.request.schemas import Schema, is_json, moved, subschemas, to_json

MOST_TOOLS = 128
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_SIMPLE_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf"),
    *("$ref", "$defs", "$schema", "title", "description", "default", "examples"),
}


class Tool(NamedTuple):
    name: str
    description: str
    parameters: str
    """A JSON Schema."""
    strict: bool

    @property
    def suits_any_template(self) -> bool:
        """Only the plain form is sure to enforce a schema, and to take every schema."""
        return not self.strict and all(
            each.keys() <= _SIMPLE_KEYWORDS for each in subschemas(json.loads(self.parameters))
        )

    @property
    def opening(self) -> str:
        """What a plain call of it starts with."""
        return _opening(self.name)


def read_tools(given: object) -> tuple[Tool, ...]:
    """From OpenAI's form. Raises ValueError."""
    if not isinstance(given, list | tuple) or len(given) > MOST_TOOLS:
        raise ValueError(f"it must be a list of at most {MOST_TOOLS} tools")
    tools = tuple(map(_read_tool, given))
    if len({tool.name for tool in tools}) < len(tools):
        raise ValueError("two tools have the same name")
    return tools


def _read_tool(given: Any) -> Tool:
    match given:
        case {"type": "function", "function": {"name": str(name)} as function} if _NAME.fullmatch(name):
            description, parameters = function.get("description") or "", function.get("parameters") or {}
            if isinstance(description, str) and isinstance(parameters, dict):
                to_json(description)
                return Tool(name, description, to_json(_closed(parameters)), bool(function.get("strict")))
    raise ValueError(
        'each must be {"type": "function", "function": {"name", "description", "parameters"}}, '
        "with a name of up to 64 letters, digits, dots, dashes and underscores"
    )


def _closed(parameters: Schema) -> Schema:
    """A function takes no arguments but those it lists, unless its schema says more."""
    schema: Schema = {"type": "object"} | parameters
    with suppress(TypeError, AttributeError):
        choices = [each for keyword in ("allOf", "anyOf", "oneOf") for each in schema.get(keyword, ())]
        adds_none = all(each.keys() <= {"required", "title", "description"} for each in choices)
        if adds_none and schema.keys().isdisjoint({"$ref", "patternProperties"}):
            required = {name for each in (schema, *choices) for name in each.get("required", ())}
            if required <= set(schema.setdefault("properties", {})):
                schema.setdefault("additionalProperties", False)
    return schema


def instruction(tools: Sequence[Tool]) -> str:
    described = (
        to_json({"name": name, "description": description, "parameters": json.loads(parameters)})
        for name, description, parameters, _ in tools
    )
    how = 'To call one, answer with only {"name": NAME, "arguments": ARGUMENTS} in JSON.'
    return "\n".join(["You can call these functions:", *described, how])


def call_schema(tools: Sequence[Tool], answer: str | None) -> Schema:
    """Fits a plain call of any of `tools`, and what fits the schema `answer`."""
    choices = [
        {
            "type": "object",
            "properties": {
                "name": {"const": tool.name},
                "arguments": moved(tool.parameters, ["anyOf", index, "properties", "arguments"]),
            },
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for index, tool in enumerate(tools)
    ]
    return {"anyOf": choices + ([moved(answer, ["anyOf", len(choices)])] if answer else [])}


def read_call(text: str, tools: Sequence[Tool], *, ended: bool) -> tuple[str, list[ToolCall]]:
    """The content or the call in an answer so far. Neither, while it might be either."""
    for tool in tools:
        if text.startswith(tool.opening):
            # The last brace closes the call and not its arguments, unless the answer was cut there.
            closes = not ended or is_json(text)
            arguments = text.removeprefix(tool.opening).removesuffix("}" if closes else "")
            return "", [ToolCall("", tool.name, arguments)]
    undecided = not ended and any(tool.opening.startswith(text) for tool in tools)
    return "" if undecided else text, []


def in_plain_form(messages: Sequence[Message]) -> list[Message]:
    """Turns calls and their results into ordinary text, one message for each."""
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    return [_plain(message, names) for message in messages]


def _plain(message: Message, names: Mapping[str, str]) -> Message:
    if message.role == "tool":
        name = names.get(message.tool_call_id) or message.name or "The function"
        return Message("user", f"{name} returned: {message.content}")
    if not message.tool_calls:
        return message
    calls = (f"{_opening(call.name)}{call.arguments}}}" for call in message.tool_calls)
    return message._replace(content="\n".join(filter(None, [message.content, *calls])), tool_calls=())


def _opening(name: str) -> str:
    return f'{{"name": {json.dumps(name)}, "arguments": '
