"""Log probabilities in OpenAI's two shapes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from reame.protocol.replies import ReplyObject
from reame.request.logprobs import Logprobs

BytesOf = Callable[[int], bytes]
_Scored = tuple[bytes, float]

_IMPOSSIBLE = -9999.0  # JSON has no infinity.


# Not models, which take ten times the memory: one answer may have a million of these.
@dataclass(slots=True)
class TopLogprob:
    token: str
    bytes: tuple[int, ...]
    logprob: float


@dataclass(slots=True)
class TokenLogprob(TopLogprob):
    top_logprobs: list[TopLogprob]


class ChatLogprobs(ReplyObject):
    content: list[TokenLogprob]
    refusal: None = None


class TextLogprobs(ReplyObject):
    tokens: list[str]
    token_logprobs: list[float | None]
    top_logprobs: list[dict[str, float] | None]
    text_offset: list[int]


def for_chat(logprobs: Logprobs, bytes_of: BytesOf) -> ChatLogprobs:
    content, spell = [], cache(lambda piece: (_text(piece), tuple(piece)))
    for (piece, value), top in _rows(logprobs, bytes_of):
        best = [TopLogprob(*spell(other), logprob=score) for other, score in top]
        content.append(TokenLogprob(*spell(piece), logprob=value, top_logprobs=best))
    return ChatLogprobs(content=content)


def for_completion(logprobs: Logprobs, bytes_of: BytesOf, offset: int) -> tuple[TextLogprobs, int]:
    """Also the offset, in characters, of the token that follows."""
    columns = TextLogprobs(tokens=[], token_logprobs=[], top_logprobs=[], text_offset=[])
    for (piece, value), top in _rows(logprobs, bytes_of):
        predicted = not math.isnan(value)
        best: dict[str, float] = {}
        for other, score in (*top, (piece, value)):
            best.setdefault(_text(other), score)
        columns.tokens.append(_text(piece))
        columns.token_logprobs.append(value if predicted else None)
        columns.top_logprobs.append(best if predicted else None)
        columns.text_offset.append(offset)
        # Each character has one byte that is no continuation.
        offset += sum(byte >> 6 != 2 for byte in piece)
    return columns, offset


def _rows(logprobs: Logprobs, bytes_of: BytesOf) -> Iterator[tuple[_Scored, list[_Scored]]]:
    columns = (logprobs.tokens, logprobs.values, logprobs.top_tokens, logprobs.top_values)
    for token, value, top_tokens, top_values in zip(*(column.tolist() for column in columns), strict=True):
        top = [
            (bytes_of(t), max(v, _IMPOSSIBLE)) for t, v in zip(top_tokens, top_values, strict=True) if t >= 0
        ]
        yield (bytes_of(token), max(value, _IMPOSSIBLE)), top


def _text(piece: bytes) -> str:
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in piece)
