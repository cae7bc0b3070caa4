# Generated from `Options` by `make format`.
"""The options of a request, for editors and type checkers. `Options` checks their values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from pydantic import BaseModel


class LabelKeywords(TypedDict, total=False):
    """Those that go with labels."""

    temperature: float | None
    top_p: float | None
    top_k: int | None
    min_p: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    presence_penalty: float | None
    frequency_penalty: float | None
    repeat_penalty: float | None
    max_tokens: int | None
    ignore_eos: bool | None
    label_template: str | None
    system: str | None
    suffix: str | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    chat_template_kwargs: dict[str, Any] | None
    prediction: str | None
    cache_prompt: bool | None
    store: bool | None
    cache_salt: str | None
    user: str | None
    session: str | None
    tenant: str | None
    service_tier: Literal["flex", "default", "priority"] | None


class Keywords(LabelKeywords, total=False):
    logit_bias: Mapping[int, float] | None
    schema: dict[str, Any] | type[BaseModel] | None
    grammar: str | None
    logprobs: int | None
    prompt_logprobs: bool | None
    conclave: int | None
    labels: Sequence[str] | Mapping[str, str] | None
    tools: Sequence[Mapping[str, Any]] | None
    thinking: bool | None
    continue_final_message: bool | None
