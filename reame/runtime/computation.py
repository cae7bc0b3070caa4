"""A request between its submission and its reply."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from reame import _native
from reame.errors import GenerationError, ReameError, RequestError
from reame.generation import Feed
from reame.reply import Piece, Reply, Timings, Usage
from reame.request import logprobs
from reame.request.messages import FinishReason
from reame.request.validation import misfit
from reame.runtime.answers import AnswerReader
from reame.runtime.submission import Submission

Outcome = Reply | ReameError


@dataclass(eq=False)
class Listener:
    """One caller. Identical deterministic requests are several listeners to one computation."""

    submission: Submission
    feed: Feed = field(default_factory=Feed)
    ended: bool = False

    def end(self, last: Piece, outcome: Outcome) -> None:
        self.ended = True
        try:
            self.submission.on_end(outcome if isinstance(outcome, Reply) else None)
        finally:
            self.feed.write(last, outcome)


class Run:
    """One sequence in the native engine."""

    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        self.pieces: list[Piece] = []
        self.outcome: Outcome | None = None
        self.stopped = False
        """It was told to stop, so its being cancelled does not mean that the engine has closed."""
        self._scores: list[logprobs.Logprobs | None] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._reader = AnswerReader(submission.prompt, several_calls=submission.options.parallel_tool_calls)

    def read(self, event: _native.Text | _native.Finished) -> Piece:
        """Holds back a character whose bytes have not all come."""
        reason = event.reason if isinstance(event, _native.Finished) else None
        ended, complete = reason is not None, reason is _native.FinishReason.stop
        piece = self._reader.read(self._decoder.decode(event.data, ended), ended=ended, complete=complete)
        self.pieces.append(
            replace(piece, logprobs=self._logprobs(event.scores)) if self.submission.scoring else piece
        )
        return self.pieces[-1]

    def finish(self, event: _native.Finished) -> None:
        self.read(event)
        if event.dead_end:
            name = _constraint_name(self.submission)
            self.outcome = RequestError(f"Invalid {name}: {event.error}.", name)
        elif event.reason is _native.FinishReason.stop and (error := self._misfit()):
            self.outcome = error
        elif event.reason is _native.FinishReason.error:
            self.outcome = GenerationError(f"The model failed: {event.error}.")
        elif event.reason is _native.FinishReason.cancelled and not self.stopped:
            self.outcome = GenerationError("The engine was closed before this request had finished.")
        else:
            self.outcome = self._assessed(_computed(self.submission, Piece.join(self.pieces), event))

    def _assessed(self, reply: Reply) -> Reply:
        if not self.submission.assess or reply.tool_calls or not (scores := logprobs.join(self._scores)):
            return reply
        return replace(reply, confidences=self.submission.assess(reply.text, scores))

    def _logprobs(self, scores: _native.Scores) -> logprobs.Logprobs | None:
        rows = logprobs.from_lists(scores.tokens, scores.logprobs, scores.other_tokens, scores.other_logprobs)
        options = self.submission.options
        if self.submission.assess:  # For that, more was scored than the caller asked for.
            self._scores.append(rows)
            if options.logprobs is None and not options.prompt_logprobs:
                return None
            rows = rows and rows.narrowed(options.logprobs or 0)
        if self.pieces or not options.prompt_logprobs:
            return rows
        width = options.logprobs or 0 if rows is None else rows.top_tokens.shape[1]
        return logprobs.join([logprobs.unpredicted(self.submission.prompt.tokens[0], width), rows])

    def _misfit(self) -> RequestError | None:
        options = self.submission.options
        if not (options.json_schema or options.tools):
            return None
        whole = Piece.join(self.pieces)
        return misfit(options, whole.text, whole.tool_calls)


class Computation:
    def __init__(self, submission: Submission, replay_key: bytes | None) -> None:
        self.submission = submission
        self.replay_key = replay_key
        self.runs: dict[int, Run] = {}
        self.listeners: list[Listener] = []
        self.cancelled = False
        self.streamed: list[Piece] = []

    @property
    def waiting(self) -> list[Listener]:
        """The listeners that have not left."""
        return [listener for listener in self.listeners if not listener.ended]

    @property
    def unfinished(self) -> list[int]:
        return [run_id for run_id, run in self.runs.items() if run.outcome is None]

    def enough(self) -> int | None:
        """The number of tokens at which the unfinished runs may stop. None while they may not."""
        if self._failure or not self.submission.decision:
            return 0
        return self.submission.decision.enough(
            [cast(Reply | None, run.outcome) for run in self.runs.values()]
        )

    def conclude(self) -> tuple[Piece, Outcome]:
        """What has not been streamed, and the outcome. Every run must have finished."""
        if self._failure:
            return Piece(), self._failure
        runs = list(self.runs.values())
        replies = [cast(Reply, run.outcome) for run in runs]
        if not self.submission.decision:
            return runs[0].pieces[-1], replies[0]
        if self.cancelled:
            reply = Reply.of(Piece(), (), "cancelled", replies[0].usage, replies[0].timings)
        else:
            reply = self.submission.decision.conclude(replies)
        return reply.piece, _with_joint_costs(self.submission, reply, replies)

    @property
    def _failure(self) -> ReameError | None:
        return next((run.outcome for run in self.runs.values() if isinstance(run.outcome, ReameError)), None)


def free_of_cost(submission: Submission, completion_tokens: int) -> tuple[Usage, Timings]:
    """The accounts of a replay."""
    length = len(submission.prompt.tokens)
    usage = Usage(prompt_tokens=length, completion_tokens=completion_tokens, cached_tokens=length)
    return usage, Timings(
        cache_n=length,
        prompt_n=0,
        prompt_ms=0,
        predicted_n=completion_tokens,
        predicted_ms=0,
        draft_n=0,
        draft_n_accepted=0,
        replayed=True,
    )


def _constraint_name(submission: Submission) -> str:
    options = submission.options
    return "tools" if options.callable_tools else "schema" if options.grammar is None else "grammar"


def _computed(submission: Submission, whole: Piece, event: _native.Finished) -> Reply:
    tally, tokens = event.tally, event.tokens
    drafts = tally.drafts
    predicted = drafts.get("prediction")
    usage = Usage(
        prompt_tokens=len(submission.prompt.tokens),
        completion_tokens=len(tokens),
        cached_tokens=tally.cached,
        accepted_prediction_tokens=predicted.accepted if predicted else 0,
        rejected_prediction_tokens=predicted.drafted - predicted.accepted if predicted else 0,
    )
    timings = Timings(
        cache_n=tally.cached,
        prompt_n=tally.computed,
        prompt_ms=tally.prompt_seconds * 1000,
        predicted_n=len(tokens),
        predicted_ms=tally.generation_seconds * 1000,
        draft_n=sum(count.drafted for count in drafts.values()),
        draft_n_accepted=sum(count.accepted for count in drafts.values()),
    )
    return Reply.of(whole, tokens, cast(FinishReason, event.reason.name), usage, timings)


def _with_joint_costs(submission: Submission, reply: Reply, members: Sequence[Reply]) -> Reply:
    usage = replace(
        Usage.joint([each.usage for each in members]), prompt_tokens=len(submission.prompt.tokens)
    )
    return replace(reply, usage=usage, timings=Timings.joint([each.timings for each in members]))
