"""Replies as they are stored, and as they come back."""

from dataclasses import asdict, replace
from typing import Any, cast

from reame import _native
from reame.decide import SCORING_VERSION
from reame.memory.ownership import digest
from reame.memory.text.replies import StoredReply
from reame.reply import Classification, Piece, Reply, Vote
from reame.request import logprobs
from reame.request.messages import FinishReason, ToolCall
from reame.runtime.computation import free_of_cost
from reame.runtime.submission import Submission


def replay_key(submission: Submission) -> bytes | None:
    """Equal only for submissions whose replies are. None for one that may not be replayed."""
    options = submission.options
    if not (submission.access and (submission.max_tokens or submission.decision) and options.deterministic):
        return None
    prompt = _native.chain_hash(submission.access.origin.root, submission.prompt.tokens)
    is_scored = options.labels or options.json_schema or options.tools or options.conclave > 1
    is_parsed = submission.prompt.chat is not None
    shaping = options.what_shapes_the_answer() + (SCORING_VERSION if is_scored or is_parsed else "")
    return digest("reply", prompt, str(submission.max_tokens), shaping)


def to_stored(reply: Reply) -> StoredReply:
    extras: dict[str, Any] = {
        "logprobs": reply.logprobs and logprobs.to_lists(reply.logprobs),
        "reasoning": reply.reasoning,
        "tool_calls": reply.tool_calls,
        "vote": reply.vote and asdict(reply.vote),
        "classification": reply.classification and asdict(reply.classification),
        "confidences": reply.confidences,
    }
    return StoredReply(
        text=reply.text,
        tokens=list(reply.tokens),
        finish_reason=reply.finish_reason,
        seconds=reply.timings.seconds,
        extras={name: value for name, value in extras.items() if value},
    )


def from_stored(submission: Submission, stored: StoredReply) -> Reply:
    extras = stored.extras
    whole = Piece(
        stored.text,
        logprobs.from_lists(*extras["logprobs"]) if "logprobs" in extras else None,
        extras.get("reasoning", ""),
        tuple(ToolCall(*call) for call in extras.get("tool_calls", ())),
    )
    return replace(
        Reply.of(
            whole,
            stored.tokens,
            cast(FinishReason, stored.finish_reason),
            *free_of_cost(submission, len(stored.tokens)),
        ),
        vote=Vote(**extras["vote"]) if "vote" in extras else None,
        classification=Classification(**extras["classification"]) if "classification" in extras else None,
        confidences=extras.get("confidences", {}),
    )
