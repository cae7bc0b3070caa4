"""What a request returns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from reame.answer import Answer
from reame.errors import GenerationError
from reame.request.logprobs import Logprobs, join
from reame.request.messages import FinishReason, Message, ToolCall
from reame.request.schemas import is_json


@dataclass(frozen=True, kw_only=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    """How many of the prompt's tokens were reused and not computed."""
    accepted_prediction_tokens: int = 0
    rejected_prediction_tokens: int = 0
    """Tokens that were drafted from the request's `prediction`, and that the model did not write."""

    @staticmethod
    def joint(parts: Sequence["Usage"]) -> "Usage":
        """Of several answers to one prompt, which counts once."""
        return Usage(
            prompt_tokens=parts[0].prompt_tokens,
            completion_tokens=sum(part.completion_tokens for part in parts),
            cached_tokens=min(part.cached_tokens for part in parts),
            accepted_prediction_tokens=sum(part.accepted_prediction_tokens for part in parts),
            rejected_prediction_tokens=sum(part.rejected_prediction_tokens for part in parts),
        )


@dataclass(frozen=True, kw_only=True)
class Timings:
    """Where a request's time went, under llama-server's names."""

    cache_n: int
    prompt_n: int
    prompt_ms: float
    predicted_n: int
    predicted_ms: float
    draft_n: int
    draft_n_accepted: int
    replayed: bool = False

    @property
    def seconds(self) -> float:
        return (self.prompt_ms + self.predicted_ms) / 1000

    @staticmethod
    def joint(parts: Sequence["Timings"]) -> "Timings":
        """Of several answers to one prompt, which ran side by side."""
        return Timings(
            cache_n=min(part.cache_n for part in parts),
            prompt_n=sum(part.prompt_n for part in parts),
            prompt_ms=max(part.prompt_ms for part in parts),
            predicted_n=sum(part.predicted_n for part in parts),
            predicted_ms=max(part.predicted_ms for part in parts),
            draft_n=sum(part.draft_n for part in parts),
            draft_n_accepted=sum(part.draft_n_accepted for part in parts),
            replayed=all(part.replayed for part in parts),
        )


@dataclass(frozen=True, kw_only=True)
class Vote:
    """How a Conclave came to its answer."""

    consensus: int
    """How many candidates gave the winner's result."""
    of: int
    counted: int
    """How many had finished when the vote was decided. The rest were stopped."""
    fields: dict[str, int]
    """Under a schema, how many of the counted gave the winner's value, for each of its top-level fields."""


@dataclass(frozen=True, kw_only=True)
class Classification:
    label: str
    confidence: float
    runner_up: str
    probabilities: dict[str, float]
    """Of every label, likeliest first. They add up to 1."""


@dataclass(frozen=True)
class Piece:
    """A stretch of an answer. Its `logprobs` may run ahead of text that could yet be a stop string."""

    text: str = ""
    logprobs: Logprobs | None = None
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    """Each with its whole id and name, and the next stretch of its arguments."""

    def __bool__(self) -> bool:
        return bool(self.text or self.logprobs or self.reasoning or self.tool_calls)

    @staticmethod
    def join(pieces: Sequence["Piece"]) -> "Piece":
        if len(pieces) == 1:
            return pieces[0]
        arguments: dict[tuple[str, str], str] = {}
        for call in (call for each in pieces for call in each.tool_calls):
            arguments[call.id, call.name] = arguments.get((call.id, call.name), "") + call.arguments
        return Piece(
            "".join(each.text for each in pieces),
            join([each.logprobs for each in pieces]),
            "".join(each.reasoning for each in pieces),
            tuple(ToolCall(*call, text) for call, text in arguments.items()),
        )


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    tokens: tuple[int, ...]
    finish_reason: FinishReason
    usage: Usage
    timings: Timings
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    logprobs: Logprobs | None = None
    vote: Vote | None = None
    classification: Classification | None = None
    answer: Answer | None = None
    """Of a task."""
    confidences: dict[str, float] = field(default_factory=dict)
    """Under a schema, how sure the model was of each value, by its path, as in `items[0].price`."""
    _model: ClassVar[type[BaseModel] | None] = None
    """Set on an instance by `parsed_as`. As a field it would be in every `asdict`."""

    @staticmethod
    def of(
        whole: Piece, tokens: Sequence[int], reason: FinishReason, usage: Usage, timings: Timings
    ) -> "Reply":
        called = whole.tool_calls and all(is_json(call.arguments) for call in whole.tool_calls)
        return Reply(
            text=whole.text,
            logprobs=whole.logprobs,
            tokens=tuple(tokens),
            reasoning=whole.reasoning,
            tool_calls=whole.tool_calls,
            finish_reason="tool_calls" if called and reason == "stop" else reason,
            usage=usage,
            timings=timings,
        )

    @property
    def token_ids(self) -> NDArray[np.int32]:
        """`tokens` as an array."""
        return np.array(self.tokens, np.int32)

    @cached_property
    def parsed(self) -> Any:
        """The text as an instance of the pydantic model that was the `schema`, or else as JSON."""
        try:
            return self._model.model_validate_json(self.text) if self._model else json.loads(self.text)
        except ValueError as error:
            if self.finish_reason in ("length", "cancelled"):
                raise GenerationError(
                    f"The answer is incomplete: its finish_reason is {self.finish_reason}."
                ) from None
            raise GenerationError(f"The answer cannot be parsed: {error}") from error

    @property
    def piece(self) -> Piece:
        """What its pieces join to."""
        return Piece(self.text, self.logprobs, self.reasoning, self.tool_calls)

    @property
    def message(self) -> dict[str, Any]:
        """As it goes into the `messages` of the next request."""
        return Message("assistant", self.text, self.reasoning, tool_calls=self.tool_calls).to_dict()


def parsed_as(reply: Reply, model: type[BaseModel]) -> Reply:
    """A copy whose `parsed` is an instance of `model`."""
    vars(copy := replace(reply))["_model"] = model
    return copy
