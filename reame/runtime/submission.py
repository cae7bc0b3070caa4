"""A request that has been checked and tokenised, and is ready for the native engine."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from reame import _native
from reame.memory.tiers import CacheAccess
from reame.reply import Reply
from reame.request.logprobs import Logprobs
from reame.request.options import Options
from reame.request.prompts import Encoded


class Group:
    """Sequences with one prompt. They take one seat, share the prompt's cells and draft from one another."""

    def __init__(self, prompt_length: int) -> None:
        self.id = secrets.randbits(63) + 1
        self.root = secrets.token_bytes(32)
        """Lets them share a prompt that may not be cached."""
        self.drafts = _native.SiblingSource(prompt_length)


class Decision(Protocol):
    """Makes one reply out of several sequences. Replies are passed in the order of the members."""

    def enough(self, replies: Sequence[Reply | None]) -> int | None:
        """The number of tokens at which the unfinished, which are None, may stop. None while they may not."""

    def conclude(self, replies: Sequence[Reply]) -> Reply:
        """Its usage and timings are filled in afterwards. A member that was stopped is "cancelled"."""


@dataclass(frozen=True, kw_only=True)
class Submission:
    prompt: Encoded
    options: Options
    max_tokens: int
    """Zero only computes the prompt."""
    access: CacheAccess | None
    """None reads nothing from memory, and leaves nothing there."""
    prediction: list[int] = field(default_factory=list)
    constraint: _native.Constraint | None = None
    scoring: _native.Scoring | None = None
    scored_from: int = 0
    search: _native.LabelSearch | None = None
    assess: Callable[[str, Logprobs], dict[str, float]] | None = None
    """Gives the reply its `confidences`, from its text and the scores of its tokens."""
    stream: bool = False
    idle: bool = False
    group: Group | None = None
    members: Sequence["Submission"] = ()
    """They are run in its place, and the `decision` makes one reply of theirs."""
    decision: Decision | None = None
    on_end: Callable[[Reply | None], None] = lambda reply: None
    """Runs before the caller learns the outcome. None is a failure."""

    def __post_init__(self) -> None:
        if access := self.access:
            options = self.options
            access.ram_only |= not options.store
            # Every kind of batch job sends its rows as flex, also to a server.
            is_row = options.service_tier == "flex" or bool(options.labels)
            access.is_row |= is_row and options.session is None and not access.deliberate
            access.checkpoints = self.prompt.checkpoints

    def request(self, request_id: int, sources: Sequence[_native.DraftSource]) -> _native.Request:
        options, group, chat = self.options, self.group, self.prompt.chat
        stops = () if options.must_call else options.stop  # They could only cut the call short.
        return _native.Request(
            id=request_id,
            prompt=self.prompt.tokens,
            root=self.access.origin.root if self.access else group.root if group else None,
            stored=self.access is not None,
            max_tokens=self.max_tokens,
            sampling=options.sampling(),
            stops=[*stops, *chat.stops] if chat else stops,
            shown=chat.markers if chat else (),
            ignore_eos=options.ignore_eos,
            stream=self.stream,
            scoring=self.scoring,
            scored_from=self.scored_from,
            tier=_native.Tier["idle" if self.idle else options.service_tier],
            tenant=options.tenant,
            group=group.id if group else 0,
            checkpoints=self.prompt.checkpoints,
            sources=sources,
            constraint=self.constraint,
            search=self.search,
        )
