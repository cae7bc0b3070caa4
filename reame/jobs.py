"""A request between its submission and its reply."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, field

from reame._native import Constraint, Tally
from reame.generation import Feed
from reame.memory.tiers import Visit
from reame.options import Options
from reame.prompts import Encoded
from reame.reply import FinishReason, Reply, Timings, Usage


@dataclass(frozen=True, kw_only=True)
class Order:
    """What is to be run."""

    prompt: Encoded
    options: Options
    max_tokens: int
    """Zero only computes the prompt."""
    visit: Visit | None
    """None reads nothing from memory, and leaves nothing there."""
    prediction: list[int] = field(default_factory=list)
    constraint: Constraint | None = None
    stream: bool = False
    idle: bool = False
    on_end: Callable[[Reply | None], None] = lambda reply: None
    """Runs before the caller learns the outcome. None is a failure."""


@dataclass(eq=False)
class Listener:
    """One caller. Identical deterministic requests are several listeners to one job."""

    order: Order
    feed: Feed = field(default_factory=Feed)
    ended: bool = False

    def end(self, last_text: str, outcome: Reply | str) -> None:
        self.ended = True
        try:
            self.order.on_end(outcome if isinstance(outcome, Reply) else None)
        finally:
            self.feed.write(last_text, outcome)


class Job:
    def __init__(self, order: Order, replay_key: bytes | None) -> None:
        self.order = order
        self.replay_key = replay_key
        self.listeners: list[Listener] = []
        self.cancelled = False
        self.text = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @property
    def waiting(self) -> list[Listener]:
        """The listeners that have not left."""
        return [listener for listener in self.listeners if not listener.ended]

    def decode(self, data: bytes, *, final: bool = False) -> str:
        """Holds back a character whose bytes have not all come."""
        text = self._decoder.decode(data, final)
        self.text += text
        return text


def computed_reply(order: Order, text: str, tokens: list[int], reason: FinishReason, tally: Tally) -> Reply:
    drafts = tally.drafts
    predicted = drafts.get("prediction")
    prompt_tokens = len(order.prompt.tokens)
    return Reply(
        text=text,
        tokens=tuple(tokens),
        finish_reason=reason,
        usage=Usage(
            prompt_tokens=prompt_tokens,
            completion_tokens=len(tokens),
            cached_tokens=tally.cached,
            accepted_prediction_tokens=predicted.accepted if predicted else 0,
            rejected_prediction_tokens=predicted.drafted - predicted.accepted if predicted else 0,
        ),
        timings=Timings(
            cache_n=tally.cached,
            prompt_n=tally.computed,
            prompt_ms=tally.prompt_seconds * 1000,
            predicted_n=len(tokens),
            predicted_ms=tally.generation_seconds * 1000,
            draft_n=sum(count.drafted for count in drafts.values()),
            draft_n_accepted=sum(count.accepted for count in drafts.values()),
        ),
    )


def replayed_reply(order: Order, text: str, tokens: list[int], reason: FinishReason) -> Reply:
    prompt_tokens = len(order.prompt.tokens)
    return Reply(
        text=text,
        tokens=tuple(tokens),
        finish_reason=reason,
        usage=Usage(prompt_tokens=prompt_tokens, completion_tokens=len(tokens), cached_tokens=prompt_tokens),
        timings=Timings(
            cache_n=prompt_tokens,
            prompt_n=0,
            prompt_ms=0,
            predicted_n=len(tokens),
            predicted_ms=0,
            draft_n=0,
            draft_n_accepted=0,
            replayed=True,
        ),
    )
