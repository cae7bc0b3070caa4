"""The bodies of requests to generate or warm. Ranges are the engine's to check, and are not repeated here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, PlainValidator, create_model, model_validator

from reame.errors import RequestError
from reame.memory.ownership import join_tags
from reame.protocol.messages import ChatMessage, ChatTool, ChatToolChoice, Content, Messages, only_allowed
from reame.protocol.wire import WireObject
from reame.request import sampling
from reame.request.options import MOST_SEQUENCES
from reame.request.prompts import Prompt

EngineOptions = dict[str, Any]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
TASK_MODEL = "task:"
"""How a model's name starts if it stands for a task."""
_TIERS = {"flex": "flex", "priority": "priority", "fast": "priority", "ultrafast": "priority"}
_ROOM_LEFT = -1
"""As a limit on tokens, from the clients of llama.cpp and LM Studio."""


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What the operator chose for requests that do not say."""

    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    conclave: int | None = None
    system: str | None = None
    schema: dict[str, Any] | None = None
    labels: list[str] | dict[str, str] | None = None

    def fill(self, options: EngineOptions) -> EngineOptions:
        usual: EngineOptions = {
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
            "seed": self.seed,
        }
        if "labels" not in options:
            usual |= {"conclave": self.conclave, "schema": None if "grammar" in options else self.schema}
        return usual | self.labels_for(options) | options

    def labels_for(self, options: EngineOptions) -> EngineOptions:
        """Nothing where the client has chosen another form of answer."""
        has_own_form = not options.keys().isdisjoint(["schema", "grammar", "tools"])
        return {"labels": self.labels} if self.labels and not has_own_form else {}

    def system_for(self, roles: Iterable[str | None]) -> str | None:
        """None where the client has a system message of its own."""
        return None if any(role in ("system", "developer") for role in roles) else self.system

    def with_system(self, messages: list[ChatMessage]) -> list[dict[str, Any]]:
        plain = [message.plain() for message in messages]
        system = self.system_for(message.role for message in messages)
        return plain if system is None else [{"role": "system", "content": system}, *plain]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class NamedSchema(WireObject):
    schema_: dict[str, Any] = Field(alias="schema")

    ignored = frozenset({"name", "description", "strict"})


class ResponseFormat(WireObject):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None
    schema_: dict[str, Any] | None = Field(default=None, alias="schema")
    """As llama-cpp-python's clients send it."""

    @model_validator(mode="after")
    def _has_a_schema_if_it_says_so(self) -> "ResponseFormat":
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise RequestError("This field goes with the type 'json_schema', which needs it", "json_schema")
        if self.schema_ is not None and self.type != "json_object":
            raise RequestError("This field goes with the type 'json_object'", "schema")
        return self

    def engine_schema(self) -> dict[str, Any] | None:
        if self.json_schema:
            return self.json_schema.schema_
        return (self.schema_ or {"type": "object"}) if self.type == "json_object" else None


class Prediction(WireObject):
    type: Literal["content"]
    content: Content


def given(body: WireObject, fields: type[WireObject]) -> EngineOptions:
    """Those of `fields` that ask for something."""
    values = body.model_dump(include=set(fields.model_fields), exclude_none=True)
    return {name: value for name, value in values.items() if value not in ("", [], {})}


def task_named_in(body: Mapping[str, Any]) -> Any:
    """By the field `task`, or else by the model, for clients that can set nothing else."""
    model, task = body.get("model"), body.get("task")
    if task is None and isinstance(model, str) and model.startswith(TASK_MODEL):
        return model.removeprefix(TASK_MODEL)
    return task


def thinking_options(effort: Effort | None, variables: dict[str, Any] | None) -> EngineOptions:
    variables = dict(variables or {})
    thinking = variables.pop("enable_thinking", effort not in (None, "none"))
    if thinking and effort not in (None, "none"):
        variables["reasoning_effort"] = effort
    return {
        name: value
        for name, value in {"thinking": thinking, "chat_template_kwargs": variables}.items()
        if value
    }


def _with_sampling_options(declared: type[WireObject]) -> type[WireObject]:
    """Adds a field for each sampling option that the class does not declare itself."""
    fields: dict[str, Any] = {
        name: (accepted | None, None)
        for name, accepted in sampling.accepted_types(sampling.Sampling).items()
        if name not in declared.model_fields
    }
    return create_model(declared.__name__, __base__=declared, __module__=__name__, **fields)


@_with_sampling_options
class Sampling(WireObject):
    """The fields that pass to the engine under their own names, on every route that generates."""

    stop: str | Annotated[list[str], Field(fail_fast=True)] | None = None
    ignore_eos: bool | None = None
    grammar: str | None = None
    conclave: int | None = None
    parallel_tool_calls: bool | None = None
    cache_prompt: bool | None = None
    store: bool | None = None
    cache_salt: str | None = None
    user: str | None = None


class CacheOptions(WireObject):
    ignored = frozenset({"mode", "ttl", "comparison_response_id"})
    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {"prewarm": (False,)}


class GenerationRequest(Sampling):
    service_tier: Literal["auto", "default", "scale", "flex", "priority", "fast", "ultrafast"] = "auto"
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    task: str | None = None
    safety_identifier: str | None = None
    prompt_cache_options: CacheOptions | None = None

    ignored = frozenset(
        {"model", "metadata", "num_ctx", "keep_alive"} | {"prompt_cache_key", "prompt_cache_retention"}
    )

    @model_validator(mode="before")
    @classmethod
    def _a_model_may_name_the_task(cls, data: Any) -> Any:
        return data | {"task": task_named_in(data)} if isinstance(data, dict) else data

    def sampling_options(self) -> EngineOptions:
        urgency = {"service_tier": _TIERS[self.service_tier]} if self.service_tier in _TIERS else {}
        tags = dict.fromkeys(filter(None, [self.user, self.safety_identifier]))
        return given(self, Sampling) | urgency | ({"user": join_tags(*tags)} if tags else {})


class PromptFields(WireObject):
    """The fields that shape a chat's prompt, and so belong to warming too."""

    response_format: ResponseFormat | None = None
    labels: Annotated[list[str], Field(fail_fast=True)] | dict[str, str] | None = None
    label_template: str | None = None
    tools: Annotated[list[ChatTool], Field(fail_fast=True)] | None = None
    tool_choice: str | ChatToolChoice | None = None
    reasoning_effort: Effort | None = None
    chat_template_kwargs: dict[str, Any] | None = None

    def prompt_options(self) -> EngineOptions:
        options = {name: value for name, value in given(self, PromptFields).items() if name in _UNCHANGED}
        if isinstance(self.tool_choice, ChatToolChoice) and (allowed := self.tool_choice.allowed_tools):
            names = {tool.function.name for tool in allowed.tools}
            options |= {"tools": only_allowed(options.get("tools", []), names), "tool_choice": allowed.mode}
        if self.response_format:
            options["schema"] = self.response_format.engine_schema()
        return options | thinking_options(self.reasoning_effort, self.chat_template_kwargs)


_UNCHANGED = ("labels", "label_template", "tools", "tool_choice")


class ChoicesRequest(GenerationRequest, PromptFields):
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    n: Annotated[int, Field(ge=1, le=MOST_SEQUENCES)] = 1
    best_of: Annotated[int, Field(le=MOST_SEQUENCES)] | None = None
    prediction: Prediction | None = None
    session: str | None = None

    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "functions": ([],),
        "function_call": ("none", "auto"),
        "verbosity": ("medium",),
        "modalities": (["text"],),
        "audio": (),
        "moderation": (),
        "web_search_options": (),
    }

    @model_validator(mode="after")
    def _best_of_leaves_enough(self) -> "ChoicesRequest":
        if self.candidates < self.n:
            raise RequestError("It must be at least n", "best_of")
        if self.candidates > self.n and self.stream:
            raise RequestError("The best is known only at the end, so it cannot be streamed", "best_of")
        return self

    @property
    def candidates(self) -> int:
        return self.n if self.best_of is None else self.best_of

    def engine_options(self, defaults: Defaults) -> EngineOptions:
        options = self.sampling_options() | self.prompt_options()
        if limits := [each for each in (self.max_tokens, self.max_completion_tokens) if each is not None]:
            options["max_tokens"] = min((each for each in limits if each != _ROOM_LEFT), default=None)
        if self.prediction:
            options["prediction"] = "".join(part.text for part in self.prediction.content)
        if self.session is not None:
            options["session"] = self.session
        return defaults.fill(options)


class ChatRequest(ChoicesRequest):
    messages: Messages
    continue_final_message: bool = False
    add_generation_prompt: bool | None = None
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 0

    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {
        **ChoicesRequest.unsupported,
        "echo": (False,),
        "suffix": ("",),
    }

    @model_validator(mode="after")
    def _top_logprobs_go_with_logprobs(self) -> "ChatRequest":
        if self.top_logprobs and not self.logprobs:
            raise RequestError("It needs 'logprobs' to be true", "top_logprobs")
        return self

    @model_validator(mode="after")
    def _a_turn_is_opened_or_continued(self) -> "ChatRequest":
        if self.add_generation_prompt == self.continue_final_message:
            raise RequestError("It must be the opposite of 'continue_final_message'", "add_generation_prompt")
        return self

    def engine_prompt(self, defaults: Defaults) -> Prompt:
        return defaults.with_system(self.messages)

    def sampling_options(self) -> EngineOptions:
        continuing = {"continue_final_message": True} if self.continue_final_message else {}
        return super().sampling_options() | continuing


def _prompts(prompt: object) -> list[str | list[int]]:
    several = isinstance(prompt, list) and prompt and all(isinstance(each, str | list) for each in prompt)
    prompts: Any = prompt if several else [prompt]
    for each in prompts:
        is_tokens = isinstance(each, list) and each and all(type(token) is int for token in each)
        if not (is_tokens or isinstance(each, str)):
            raise RequestError(
                "Input should be a string, a list of token ids that is not empty, or a list of those"
            )
    return list(prompts)


RawPrompts = Annotated[
    list[str | list[int]],
    PlainValidator(_prompts, json_schema_input_type=str | list[int] | list[str | list[int]]),
]


class CompletionRequest(ChoicesRequest):
    prompt: RawPrompts
    suffix: str = ""
    echo: bool = False
    logprobs: int | Literal[False] | None = None

    @model_validator(mode="after")
    def _a_session_takes_one_prompt(self) -> "CompletionRequest":
        if self.session is not None and (len(self.prompt) > 1 or self.echo):
            raise RequestError("It goes on with one prompt, and without echo", "session")
        if self.echo and self.suffix:
            raise RequestError("It cannot be combined with a suffix", "echo")
        return self


class WarmRequest(PromptFields):
    prompt: RawPrompts | None = None
    messages: Messages | None = None
    public: bool = False
    user: str | None = None
    cache_salt: str | None = None

    ignored = frozenset({"model", "prompt_cache_key"})

    @model_validator(mode="after")
    def _one_of_the_two(self) -> "WarmRequest":
        if (self.prompt is None) == (self.messages is None):
            raise RequestError("Give either 'prompt' or 'messages'")
        if self.prompt and len(self.prompt) > 1:
            raise RequestError("Warm one prompt at a time", "prompt")
        return self

    def engine_prompt(self, defaults: Defaults) -> Prompt:
        """Just what a chat or a completion with these fields would start with."""
        return self.prompt[0] if self.prompt else defaults.with_system(self.messages or [])

    def engine_options(self, defaults: Defaults) -> EngineOptions:
        shaping = self.prompt_options()
        usual = {} if self.labels else {"schema": defaults.schema} | defaults.labels_for(shaping)
        return usual | shaping | {"user": self.user, "cache_salt": self.cache_salt}


class ForgetRequest(WireObject):
    tag: str
