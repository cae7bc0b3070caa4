"""Messages and tools, as a chat request has them."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from reame.errors import RequestError
from reame.protocol.wire import WireObject, unsupported
from reame.request.messages import MOST_MESSAGES

_TextType = Literal["text", "input_text", "output_text", "reasoning_text"]
_TEXT_TYPES = get_args(_TextType)


class Breakpoint(WireObject):
    mode: Literal["explicit"] = "explicit"

    ignored = frozenset({"ttl"})


class TextPart(WireObject):
    type: _TextType
    text: str
    prompt_cache_breakpoint: Breakpoint | None = None

    ignored = frozenset({"cache_control", "annotations", "logprobs", "parsed"})


def _is_plain(part: Any) -> bool:
    is_pair = isinstance(part, dict) and len(part) == 2
    return is_pair and part.get("type") in _TEXT_TYPES and isinstance(part.get("text"), str)


def _as_said(part: object) -> object:
    """A conversation that began elsewhere may hold a refusal, which is what the assistant said."""
    if isinstance(part, dict) and part.get("type") == "refusal":
        return {"type": "text", "text": part.get("refusal")}
    return part


def _as_text_parts(content: object) -> object:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list):
        raise RequestError("Input should be a string or a list of text parts")
    if content and all(map(_is_plain, content)):  # A model for each would take far more memory.
        return _as_text_parts("".join(part["text"] for part in content))
    parts = [_as_said(part) for part in content]
    for part in parts:
        if isinstance(part, dict) and part.get("type", "text") not in _TEXT_TYPES:
            raise unsupported(f"A part of type {str(part['type'])[:64]!r}")
    return parts


Content = Annotated[
    list[TextPart],
    Field(fail_fast=True),
    BeforeValidator(_as_text_parts, json_schema_input_type=str | list[TextPart]),
]


def plain_parts(content: list[TextPart] | None) -> list[dict[str, Any]]:
    return [part.model_dump() for part in content or []]


class CalledFunction(WireObject):
    name: str
    arguments: str

    ignored = frozenset({"parsed_arguments"})


class Call(WireObject):
    id: str
    type: Literal["function"] = "function"
    function: CalledFunction

    ignored = frozenset({"index", "provider_specific_fields"})


class ChatMessage(WireObject):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content | None = None
    reasoning_content: str = ""
    name: str = ""
    tool_call_id: str = ""
    tool_calls: Annotated[list[Call], Field(fail_fast=True)] = []  # noqa: RUF012

    ignored = frozenset({"refusal", "annotations", "parsed", "provider_specific_fields", "cache_control"})
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {"function_call": (), "audio": ()}

    @model_validator(mode="after")
    def _only_the_assistant_may_be_silent(self) -> "ChatMessage":
        if self.content is None and self.role != "assistant":
            raise RequestError("Field required", "content")
        return self

    def plain(self) -> dict[str, Any]:
        return self.model_dump() | {"content": plain_parts(self.content)}


Messages = Annotated[list[ChatMessage], Field(min_length=1, max_length=MOST_MESSAGES, fail_fast=True)]


class Function(WireObject):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    strict: bool = False


class ChatTool(WireObject):
    type: Literal["function"]
    function: Function


class AllowedChatTools(WireObject):
    mode: Literal["auto", "required"]
    tools: Annotated[list[ChatTool], Field(fail_fast=True)]


class ChatToolChoice(WireObject):
    type: Literal["function", "allowed_tools"]
    function: Function | None = None
    allowed_tools: AllowedChatTools | None = None

    @model_validator(mode="after")
    def _has_what_its_type_needs(self) -> "ChatToolChoice":
        if getattr(self, self.type) is None:
            raise RequestError("Field required", self.type, "missing_required_parameter")
        return self


def only_allowed(tools: list[dict[str, Any]], names: set[str]) -> list[dict[str, Any]]:
    """The model is not told of the others."""
    if unknown := sorted(names - {tool["function"]["name"] for tool in tools}):
        raise RequestError(
            f"tool_choice: It allows {unknown[0][:64]!r}, and tools has no such tool.", "tool_choice"
        )
    return [tool for tool in tools if tool["function"]["name"] in names]
