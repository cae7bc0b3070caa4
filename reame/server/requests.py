"""The bodies of requests. Ranges are the engine's to check, and are not repeated here."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator, field_validator, model_validator

from reame.errors import RequestError
from reame.prompts import Prompt
from reame.server.wire import WireObject, unsupported


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What the operator chose for requests that do not say."""

    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    system: str | None = None
    schema: dict[str, Any] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class NamedSchema(WireObject):
    schema_: dict[str, Any] = Field(alias="schema")

    ignored = frozenset({"name", "description", "strict"})


class ResponseFormat(WireObject):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _has_a_schema_if_it_says_so(self) -> "ResponseFormat":
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise RequestError("This field goes with the type 'json_schema', which needs it", "json_schema")
        return self

    def engine_schema(self) -> dict[str, Any] | None:
        if self.json_schema:
            return self.json_schema.schema_
        return {"type": "object"} if self.type == "json_object" else None


class Sampling(WireObject):
    """The fields that pass to the engine under their own names."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    seed: int | None = None
    stop: Annotated[list[str], Field(fail_fast=True)] | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repeat_penalty: float | None = None
    logit_bias: dict[int, float] | None = None
    ignore_eos: bool | None = None
    cache_prompt: bool | None = None
    cache_salt: str | None = None
    user: str | None = None
    session: str | None = None

    @field_validator("stop", mode="before")
    @classmethod
    def _one_stop_or_many(cls, stop: object) -> object:
        return [stop] if isinstance(stop, str) else stop


class Breakpoint(WireObject):
    mode: Literal["explicit"] = "explicit"

    ignored = frozenset({"ttl"})


class TextPart(WireObject):
    type: Literal["text"]
    text: str
    prompt_cache_breakpoint: Breakpoint | None = None

    ignored = frozenset({"cache_control"})


def _as_text_parts(content: object) -> object:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list):
        raise RequestError("Input should be a string or a list of text parts")
    for part in content:
        if isinstance(part, dict) and part.get("type", "text") != "text":
            raise unsupported(f"A part of type {part['type']!r}")
    return content


Content = Annotated[list[TextPart], Field(fail_fast=True), BeforeValidator(_as_text_parts)]


class Prediction(WireObject):
    type: Literal["content"]
    content: Content


class GenerationRequest(Sampling):
    max_completion_tokens: int | None = None
    response_format: ResponseFormat | None = None
    grammar: str = ""
    prediction: Prediction | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()

    ignored = frozenset(
        {"model", "metadata", "store", "safety_identifier", "num_ctx", "keep_alive", "parallel_tool_calls"}
        | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
    )
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "n": (1,),
        "best_of": (1,),
        "conclave": (1,),
        "logprobs": (False,),
        "top_logprobs": (0,),
        "echo": (False,),
        "suffix": ("",),
        "labels": ([],),
        "tools": ([],),
        "tool_choice": ("none", "auto"),
        "functions": ([],),
        "function_call": ("none", "auto"),
        "chat_template_kwargs": ({},),
        "reasoning_effort": ("none",),
        "verbosity": ("medium",),
        "modalities": (["text"],),
        "service_tier": ("auto", "default"),
        "audio": (),
        "moderation": (),
        "web_search_options": (),
    }

    @abstractmethod
    def engine_prompt(self, defaults: Defaults) -> Prompt: ...

    def engine_options(self, defaults: Defaults) -> dict[str, Any]:
        options = {
            name: value for name in Sampling.model_fields if (value := getattr(self, name)) is not None
        }
        if (limit := self.max_completion_tokens) is not None:
            options["max_tokens"] = min(limit, options.get("max_tokens", limit))
        if self.prediction:
            options["prediction"] = "".join(part.text for part in self.prediction.content)
        if self.grammar:
            options["grammar"] = self.grammar
        usual_schema = None if self.grammar else defaults.schema
        schema = self.response_format.engine_schema() if self.response_format else usual_schema
        if schema is not None:
            options["schema"] = schema
        fallback = {
            "max_tokens": defaults.max_tokens,
            "temperature": defaults.temperature,
            "seed": defaults.seed,
        }
        return fallback | options


class Message(WireObject):
    role: Literal["system", "developer", "user", "assistant"]
    content: Content | None = None

    ignored = frozenset({"refusal", "annotations"})
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "name": ("",),
        "tool_calls": ([],),
        "tool_call_id": (),
        "function_call": (),
        "audio": (),
    }

    @model_validator(mode="after")
    def _only_the_assistant_may_be_silent(self) -> "Message":
        if self.content is None and self.role != "assistant":
            raise RequestError("Field required", "content")
        return self

    def plain(self) -> dict[str, object]:
        return {"role": self.role, "content": [part.model_dump() for part in self.content or []]}


def _one_prompt(prompt: object) -> object:
    if isinstance(prompt, list) and prompt and all(isinstance(each, str | list) for each in prompt):
        if len(prompt) > 1:
            raise unsupported("A list of several prompts")
        prompt = prompt[0]
    is_tokens = isinstance(prompt, list) and prompt and all(type(token) is int for token in prompt)
    if not (is_tokens or isinstance(prompt, str)):
        raise RequestError("Input should be a string or a list of token ids that is not empty")
    return prompt


Messages = Annotated[list[Message], Field(min_length=1, fail_fast=True)]
RawPrompt = Annotated[str | list[int], PlainValidator(_one_prompt)]


def _conversation(messages: list[Message], defaults: Defaults) -> Prompt:
    plain = [message.plain() for message in messages]
    if defaults.system is not None and not any(m.role in ("system", "developer") for m in messages):
        plain.insert(0, {"role": "system", "content": defaults.system})
    return plain


class ChatRequest(GenerationRequest):
    messages: Messages

    def engine_prompt(self, defaults: Defaults) -> Prompt:
        return _conversation(self.messages, defaults)


class CompletionRequest(GenerationRequest):
    prompt: RawPrompt

    def engine_prompt(self, defaults: Defaults) -> Prompt:
        return self.prompt


class WarmRequest(WireObject):
    prompt: RawPrompt | None = None
    messages: Messages | None = None
    user: str | None = None
    cache_salt: str | None = None

    ignored = frozenset({"model", "prompt_cache_key"})

    @model_validator(mode="after")
    def _one_of_the_two(self) -> "WarmRequest":
        if (self.prompt is None) == (self.messages is None):
            raise RequestError("Give either 'prompt' or 'messages'")
        return self

    def engine_prompt(self, defaults: Defaults) -> Prompt:
        """Just what a chat or a completion with these fields would start with."""
        return _conversation(self.messages or [], defaults) if self.prompt is None else self.prompt


class ForgetRequest(WireObject):
    tag: str
