"""Replies as they are stored, and as they come back."""

from dataclasses import asdict, replace
from typing import Any

from reame import _native, logprobs
from reame.jobs import free_of_cost
from reame.memory.origin import digest
from reame.memory.replies import StoredReply
from reame.messages import ToolCall
from reame.orders import Order
from reame.reply import Classification, Piece, Reply, Vote


def replay_key(order: Order) -> bytes | None:
    """Equal only for orders whose replies are. None for one that may not be replayed."""
    if not (order.visit and order.max_tokens and order.options.deterministic):
        return None
    prompt = _native.chain_hash(order.visit.origin.root, order.prompt.tokens)
    return digest("reply", prompt, str(order.max_tokens), order.options.what_shapes_the_answer())


def to_stored(reply: Reply) -> StoredReply:
    extras: dict[str, Any] = {
        "logprobs": reply.logprobs and logprobs.to_lists(reply.logprobs),
        "reasoning": reply.reasoning,
        "tool_calls": reply.tool_calls,
        "vote": reply.vote and asdict(reply.vote),
        "classification": reply.classification and asdict(reply.classification),
    }
    return StoredReply(
        text=reply.text,
        tokens=list(reply.tokens),
        finish_reason=reply.finish_reason,
        seconds=reply.timings._seconds,
        extras={name: value for name, value in extras.items() if value},
    )


def from_stored(order: Order, stored: StoredReply) -> Reply:
    extras = stored.extras
    whole = Piece(
        stored.text,
        logprobs.from_lists(*extras["logprobs"]) if "logprobs" in extras else None,
        extras.get("reasoning", ""),
        tuple(ToolCall(*call) for call in extras.get("tool_calls", ())),
    )
    return replace(
        Reply.of(whole, stored.tokens, stored.finish_reason, *free_of_cost(order, len(stored.tokens))),
        vote=Vote(**extras["vote"]) if "vote" in extras else None,
        classification=Classification(**extras["classification"]) if "classification" in extras else None,
    )
