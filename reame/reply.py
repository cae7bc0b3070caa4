"""What a request returns."""

from dataclasses import dataclass
from typing import Literal

FinishReason = Literal["stop", "length", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    """How many of the prompt's tokens were reused and not computed."""
    accepted_prediction_tokens: int = 0
    rejected_prediction_tokens: int = 0
    """Tokens that were drafted from the request's `prediction`, and that the model did not write."""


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


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    tokens: tuple[int, ...]
    finish_reason: FinishReason
    usage: Usage
    timings: Timings
