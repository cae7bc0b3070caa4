"""The body of a request to /v1/responses."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from reame.errors import RequestError
from reame.protocol.messages import Content, Function, only_allowed, plain_parts
from reame.protocol.requests import Defaults, Effort, EngineOptions, GenerationRequest, thinking_options
from reame.protocol.wire import WireObject
from reame.request.messages import MOST_MESSAGES

_NEEDED = {
    "message": ("role", "content"),
    "function_call": ("call_id", "name", "arguments"),
    "function_call_output": ("call_id", "output"),
    "reasoning": (),
    "item_reference": ("id",),
}


class Item(WireObject):
    type: Literal["message", "function_call", "function_call_output", "reasoning", "item_reference"] = (
        "message"
    )
    id: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Content | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: Content | None = None

    ignored = frozenset({"status", "phase", "summary", "encrypted_content", "parsed_arguments"})
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "caller": ({"type": "direct"},),
        "namespace": (),
        "async": (False,),
    }

    @model_validator(mode="before")
    @classmethod
    def _an_id_alone_is_a_reference(cls, data: Any) -> Any:
        is_bare = isinstance(data, dict) and [key for key in data if data[key] is not None] == ["id"]
        return data | {"type": "item_reference"} if is_bare else data

    @model_validator(mode="after")
    def _has_what_its_type_needs(self) -> "Item":
        for name in _NEEDED[self.type]:
            if getattr(self, name) is None:
                raise RequestError("Field required", name)
        return self


class TextFormat(WireObject):
    type: Literal["text", "json_object", "json_schema"]
    schema_: dict[str, Any] | None = Field(default=None, alias="schema")

    ignored = frozenset({"name", "description", "strict"})

    @model_validator(mode="after")
    def _has_a_schema_if_it_says_so(self) -> "TextFormat":
        if (self.type == "json_schema") != (self.schema_ is not None):
            raise RequestError("This field goes with the type 'json_schema', which needs it", "schema")
        return self


class TextOptions(WireObject):
    format: TextFormat | None = None

    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {"verbosity": ("medium",)}


class FunctionTool(Function):
    type: Literal["function"]

    ignored = frozenset({"output_schema"})
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "allowed_callers": (["direct"],),
        "defer_loading": (False,),
        "async": (False,),
    }


class NamedFunction(WireObject):
    type: Literal["function"]
    name: str


class ToolChoice(WireObject):
    type: Literal["function", "allowed_tools"]
    name: str | None = None
    mode: Literal["auto", "required"] | None = None
    tools: Annotated[list[NamedFunction], Field(fail_fast=True)] | None = None

    @model_validator(mode="after")
    def _has_what_its_type_needs(self) -> "ToolChoice":
        for name in ("name",) if self.type == "function" else ("mode", "tools"):
            if getattr(self, name) is None:
                raise RequestError("Field required", name, "missing_required_parameter")
        return self

    @model_serializer(mode="wrap")
    def _as_given(self, dump: SerializerFunctionWrapHandler) -> Any:
        return {name: value for name, value in dump(self).items() if value is not None}


class Reasoning(WireObject):
    effort: Effort | None = None

    ignored = frozenset({"summary", "generate_summary"})
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "context": ("auto", "current_turn"),
        "mode": ("standard",),
        "experimental": ({},),
    }


def _as_items(given: object) -> object:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


class ResponseRequest(GenerationRequest):
    input: Annotated[
        list[Item],
        Field(min_length=1, max_length=MOST_MESSAGES, fail_fast=True),
        BeforeValidator(_as_items, json_schema_input_type=str | list[Item]),
    ]
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool = True
    max_output_tokens: int | None = None
    text: TextOptions = TextOptions()
    tools: Annotated[tuple[FunctionTool, ...], Field(fail_fast=True)] = ()
    tool_choice: Literal["auto", "none", "required"] | ToolChoice = "auto"
    reasoning: Reasoning = Reasoning()
    metadata: dict[str, str] | None = None

    ignored = GenerationRequest.ignored - {"metadata"} | {"storage_routing", "image"}
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "background": (False,),
        "include": ([], ["reasoning.encrypted_content"]),
        "truncation": ("disabled", "auto"),  # A prompt that does not fit is refused either way.
        "access_programs": ({},),
        "background_options": ({},),
        "top_logprobs": (0,),
        "conversation": (),
        "prompt": (),
        "max_tool_calls": (),
        "context_management": (),
        "moderation": (),
    }

    def engine_prompt(self, look_up: Callable[[str], Item]) -> list[dict[str, Any]]:
        """Calls join the assistant's message before them. Reasoning is left out."""
        messages: list[dict[str, Any]] = []
        for given in self.input:
            item = look_up(given.id or "") if given.type == "item_reference" else given
            if item.type == "message":
                messages.append({"role": item.role, "content": plain_parts(item.content)})
            elif item.type == "function_call_output":
                messages.append(
                    {"role": "tool", "tool_call_id": item.call_id, "content": plain_parts(item.output)}
                )
            elif item.type == "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
                messages[-1].setdefault("tool_calls", []).append(call)
        return messages

    def engine_options(self, defaults: Defaults) -> EngineOptions:
        options = self.sampling_options() | thinking_options(self.reasoning.effort, None)
        if self.max_output_tokens is not None:
            options["max_tokens"] = self.max_output_tokens
        if form := self.text.format:
            options["schema"] = {"type": "object"} if form.type == "json_object" else form.schema_
        system = self.instructions or defaults.system_for(item.role for item in self.input)
        return defaults.fill(options) | {"system": system} | self._tool_options()

    def _tool_options(self) -> EngineOptions:
        tools = [{"type": "function", "function": tool.model_dump()} for tool in self.tools]
        if isinstance(choice := self.tool_choice, str):
            return {"tools": tools, "tool_choice": choice}
        if choice.type == "function":
            return {"tools": tools, "tool_choice": {"type": "function", "function": {"name": choice.name}}}
        names = {tool.name for tool in choice.tools or []}
        return {"tools": only_allowed(tools, names), "tool_choice": choice.mode}
