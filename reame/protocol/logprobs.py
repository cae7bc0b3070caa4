"""Log probabilities in OpenAI's two shapes."""

import math
from collections.abc import Callable, Iterator

from reame.protocol.exchange import Json
from reame.request.logprobs import Logprobs

Spell = Callable[[int], bytes]
_Scored = tuple[bytes, float]

_IMPOSSIBLE = -9999.0  # JSON has no infinity.


def for_chat(logprobs: Logprobs, spell: Spell) -> Json:
    def entry(piece: bytes, value: float) -> Json:
        return {"token": _text(piece), "logprob": value, "bytes": list(piece)}

    rows = [
        entry(*own) | {"top_logprobs": [entry(*each) for each in top]} for own, top in _rows(logprobs, spell)
    ]
    return {"content": rows, "refusal": None}


def for_completion(logprobs: Logprobs, spell: Spell, offset: int) -> tuple[Json, int]:
    """Also the offset, in characters, of the token that follows."""
    shape: Json = {"tokens": [], "token_logprobs": [], "top_logprobs": [], "text_offset": []}
    for (piece, value), top in _rows(logprobs, spell):
        predicted = not math.isnan(value)
        best: dict[str, float] = {}
        for other, its_value in (*top, (piece, value)):
            best.setdefault(_text(other), its_value)
        shape["tokens"].append(_text(piece))
        shape["token_logprobs"].append(value if predicted else None)
        shape["top_logprobs"].append(best if predicted else None)
        shape["text_offset"].append(offset)
        offset += sum(
            byte >> 6 != 2 for byte in piece
        )  # Each character has one byte that is no continuation.
    return shape, offset


def _rows(logprobs: Logprobs, spell: Spell) -> Iterator[tuple[_Scored, list[_Scored]]]:
    columns = (logprobs.tokens, logprobs.values, logprobs.top_tokens, logprobs.top_values)
    for token, value, top_tokens, top_values in zip(*(column.tolist() for column in columns), strict=True):
        top = [(spell(t), max(v, _IMPOSSIBLE)) for t, v in zip(top_tokens, top_values, strict=True) if t >= 0]
        yield (spell(token), max(value, _IMPOSSIBLE)), top


def _text(piece: bytes) -> str:
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in piece)
