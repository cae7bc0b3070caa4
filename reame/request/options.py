"""The options of a request, and their limits."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from reame.errors import RequestError
from reame.memory.ownership import DEFAULT_TENANT
from reame.request.labels import INPUT
from reame.request.sampling import Accepts, Sampling
from reame.request.schemas import schema_of, to_json
from reame.request.tools import Tool, read_tools

_Label = Annotated[str, Field(min_length=1, max_length=200)]
_Description = Annotated[str, Field(max_length=2000)]
_Tenant = Annotated[str, Field(pattern=r"^[^\s()]{1,64}$")]
_Text = Annotated[str, Field(min_length=0)]  # A limit makes pydantic check its Unicode.
MOST_SEQUENCES = 128
"""Of one request: its choices, times the candidates of each."""

# An option, and those that could not be honoured beside it.
_EXCLUSIONS = {
    "schema": ("ignore_eos",),
    "grammar": ("schema", "ignore_eos"),
    "labels": ("schema", "grammar", "conclave", "logprobs", "prompt_logprobs", "logit_bias", "thinking"),
    "tools": ("grammar", "labels", "ignore_eos"),
    "suffix": ("session",),
    "continue_final_message": ("schema", "grammar", "labels", "tools", "thinking", "session"),
}
_CHAT_ONLY = ("system", "tools", "thinking", "chat_template_kwargs", "continue_final_message")
_TEMPLATES_OWN = {"messages", "tools", "bos_token", "eos_token", "add_generation_prompt", "enable_thinking"}
_OPEN_CHOICES = ("auto", "none", "required")


class Options(Sampling):
    """`make format` writes keywords.py from these."""

    max_tokens: Annotated[int, Field(ge=0)] | None = None
    ignore_eos: bool = False
    json_schema: Annotated[str | None, Accepts(dict[str, Any] | type[BaseModel]), Field(alias="schema")] = (
        None
    )
    """Kept as text, in which the order of keys counts: it is the order of the answer's."""
    grammar: Annotated[str, Field(min_length=1)] | None = None
    logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    prompt_logprobs: bool = False
    conclave: Annotated[int, Field(ge=1, le=32)] = 1
    labels: Annotated[dict[_Label, _Description], Accepts(Sequence[str] | Mapping[str, str])] = Field(
        default={}, max_length=MOST_SEQUENCES
    )
    """Each with its description, which may be empty."""
    label_template: _Text = ""
    """The last message or the raw prompt, with `{input}` in place of the text that is labelled."""

    system: _Text = ""
    suffix: _Text = ""
    tools: Annotated[tuple[Tool, ...], Accepts(Sequence[Mapping[str, Any]])] = ()
    tool_choice: Annotated[str | tuple[str], Accepts(str | Mapping[str, Any])] = "auto"
    """A tuple holds the name of the one function that must be called."""
    parallel_tool_calls: bool = True
    thinking: bool = False
    continue_final_message: bool = False
    chat_template_kwargs: Annotated[dict[str, str], Accepts(dict[str, Any])] = Field(default={})
    """Each value as JSON."""

    prediction: _Text = ""
    cache_prompt: bool = True
    store: bool = True
    cache_salt: str = ""
    user: str = ""
    session: str | None = None
    tenant: _Tenant = DEFAULT_TENANT
    service_tier: Literal["flex", "default", "priority"] = "default"

    @field_validator("json_schema", mode="before")
    @classmethod
    def _as_json(cls, schema: Any) -> str:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            schema = schema_of(schema)
        if not isinstance(schema, dict):
            raise ValueError("it must be a JSON Schema as a dict, or a pydantic model")
        return to_json(schema)

    @field_validator("tools", mode="before")
    @classmethod
    def _as_tools(cls, given: Any) -> tuple[Tool, ...]:
        return read_tools(given)

    @field_validator("tool_choice", mode="before")
    @classmethod
    def _open_or_named(cls, choice: Any) -> Any:
        match choice:
            case {"type": "function", "function": {"name": str(name)}}:
                return (name,)
            case str() if choice in _OPEN_CHOICES:
                return choice
        raise ValueError('it must be auto, none, required or {"type": "function", "function": {"name": ...}}')

    @field_validator("chat_template_kwargs", mode="before")
    @classmethod
    def _as_variables(cls, given: Any) -> dict[str, str]:
        if not isinstance(given, dict) or not all(
            isinstance(name, str) and name.isidentifier() for name in given
        ):
            raise ValueError("it must be a dict from names to values")
        if taken := sorted(_TEMPLATES_OWN.intersection(given)):
            raise ValueError(f"{taken[0]} is set from the request itself")
        return {name: to_json(value) for name, value in given.items()}

    @field_validator("labels", mode="before")
    @classmethod
    def _leave_a_choice(cls, given: Any) -> dict[str, str]:
        if isinstance(given, str) or not isinstance(given, Collection):
            raise ValueError("it must be a list, or a dict from labels to their descriptions")
        if not all(isinstance(label, str) for label in given):
            raise ValueError("every label must be text")
        if len(given) == 1 or len(set(given)) < len(given):
            raise ValueError("there must be two or more, all different")
        return dict(given) if isinstance(given, Mapping) else dict.fromkeys(given, "")

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> "Options":
        try:
            options: Options = cls.model_validate(
                {name: value for name, value in given.items() if value is not None}
            )
        except ValidationError as invalid:
            raise refusal(invalid) from None
        options._check_together()
        return options

    def _check_together(self) -> None:
        chosen = self._chosen() - ({"tools"} if self.tool_choice == "none" else set())
        for name, excluded in _EXCLUSIONS.items():
            if name in chosen and (others := [other for other in excluded if other in chosen]):
                raise RequestError(f"Invalid {name}: it cannot be combined with {others[0]}.", name)
        if self.label_template and not (self.labels and INPUT in self.label_template):
            raise RequestError(
                f"Invalid label_template: it needs labels, and {INPUT} in place of the text.",
                "label_template",
            )
        if self.max_tokens == 0 and not self.prompt_logprobs:
            raise RequestError("Invalid max_tokens: it must be at least 1.", "max_tokens")
        if self.must_call and not self.callable_tools:
            raise RequestError(
                "Invalid tool_choice: it asks for a call, and tools has no such tool.", "tool_choice"
            )

    def check_suits(self, *, chat: bool) -> None:
        for name in ("suffix",) if chat else _CHAT_ONLY:
            if getattr(self, name):
                raise RequestError(
                    f"Invalid {name}: it needs {'a raw prompt' if chat else 'messages'}.", name
                )

    def _chosen(self) -> set[str]:
        return set(self.model_dump(exclude_defaults=True, by_alias=True))

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("auto", "none")

    @property
    def callable_tools(self) -> tuple[Tool, ...]:
        return tuple(tool for tool in self.tools if self.tool_choice in ("auto", "required", (tool.name,)))

    @property
    def deterministic(self) -> bool:
        return self.temperature == 0 or self.seed is not None or bool(self.labels)

    def shifted(self, step: int) -> "Options":
        """With other random draws, which are repeatable if these are."""
        return self.model_copy(update={"seed": (self.seed or 0) + step}) if self.deterministic else self

    def for_choice(self, index: int) -> "Options":
        """Greedy choices are all one request, which then runs once."""
        return self.shifted(index) if index and self.temperature else self

    def what_shapes_the_answer(self) -> str:
        """Equal for two deterministic requests with one prompt and length only if their answers are."""
        aside = {"max_tokens", "prediction", "service_tier"}
        aside |= {"cache_prompt", "store", "cache_salt", "user", "session", "tenant"}
        return self.model_dump_json(exclude=aside, exclude_defaults=True)


def incompatible_with(name: str) -> set[str]:
    return {*_EXCLUSIONS.get(name, ()), *(other for other, names in _EXCLUSIONS.items() if name in names)}


def refusal(invalid: ValidationError) -> RequestError:
    """Names the first option that is wrong."""
    error = invalid.errors()[0]
    name = str(error["loc"][0])
    reason = "there is no such option" if error["type"] == "extra_forbidden" else error["msg"]
    reason = reason.removeprefix("Value error, ")
    return RequestError(f"Invalid {name}: {reason[0].lower()}{reason[1:]}.", name)


def check_choices(count: object, options: Options) -> None:
    most = MOST_SEQUENCES // options.conclave
    if not isinstance(count, int) or not 1 <= count <= most:
        raise RequestError(f"Invalid n: it must be from 1 to {most}.", "n")
    if count > 1 and options.session is not None:
        raise RequestError("Invalid n: a session goes on from one answer, not several.", "n")
