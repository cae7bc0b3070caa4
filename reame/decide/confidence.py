"""How sure a model was of each value in a JSON answer, by the probabilities of the tokens that spell it."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from reame.request.logprobs import Logprobs
from reame.request.schemas import is_json

RIVALS = 5
"""How many of the likeliest tokens must be known in each place."""
WHOLE = "output"
"""The path of an answer that is no object."""

_PART = re.compile(rb'"(?:[^"\\]|\\.)*"|[^\s,:\[\]{}"]+|[\[\]{},]')
_AFTER_NUMBER = re.compile(rb"[\s,\]}]")


def confidences(
    text: str, scores: Logprobs, piece: Callable[[int], bytes], fields: Sequence[str] = ()
) -> dict[str, float]:
    """By path, as in `items[0].price`. That of a list or an object covers all that is in it.

    It is the probability that the model, left to itself, would have written this value. What it would have
    written around the value does not count, since the schema decides that. One of the schema's `fields` that
    the answer leaves out gets the probability of passing over it.
    """
    pieces = [piece(token) for token in scores.tokens.tolist()]
    written = b"".join(pieces)
    offset = written.rfind(text.encode())  # Reasoning may come first.
    if offset < 0 or not is_json(text):
        return {}
    answer = _Answer(written, [0, *accumulate(map(len, pieces))], scores, piece, fields)
    found: dict[str, float] = {}
    for paths, chance in answer.choices(offset, offset + len(text.encode())):
        for path in paths or [WHOLE]:
            found[path] = found.get(path, 1) * chance
    return {path: round(chance, 4) for path, chance in found.items()}


class _Answer:
    def __init__(
        self,
        text: bytes,
        starts: list[int],
        scores: Logprobs,
        piece: Callable[[int], bytes],
        fields: Sequence[str],
    ) -> None:
        self._text = text
        self._starts = starts
        self._scores = scores
        self._piece = piece
        self._to_come = list(fields)

    def choices(self, start: int, end: int) -> Iterator[tuple[list[str], float]]:
        """Each choice that the model made, with the paths of all the values that it is part of."""
        steps: list[str | int | None] = []  # None is an object whose next key has yet to come.
        for part in _PART.finditer(self._text, start, end):
            mark = part[0]
            if mark in (b"{", b"["):
                steps.append(None if mark == b"{" else 0)
            elif mark in (b",", b"]", b"}"):
                step = steps.pop()
                if isinstance(step, int):  # Whether a list goes on is a choice too.
                    yield _paths(steps), self._chance(part.start(), part.end())
                elif steps:
                    yield _paths(steps), 1
                elif mark == b"}":
                    yield from self._passed_over(len(self._to_come), part.start(), part.end())
                if mark == b",":
                    steps.append(step + 1 if isinstance(step, int) else None)
            elif steps and steps[-1] is None:
                steps[-1] = name = json.loads(mark)
                if len(steps) == 1 and name in self._to_come:  # They come in the schema's order.
                    yield from self._passed_over(self._to_come.index(name), part.start() + 1, part.end())
            else:
                yield _paths(steps), self._of_value(part.start(), part.end())

    def _passed_over(self, count: int, start: int, end: int) -> Iterator[tuple[list[str], float]]:
        """So many fields are left out by writing this stretch, which is the next key or the object's end."""
        if count:
            yield self._to_come[:count], self._chance(start, end)
        del self._to_come[: count + 1]

    def _of_value(self, start: int, end: int) -> float:
        first = self._text[start : start + 1]
        if first in b"tfn":
            return self._chance(start, start + 1)
        not_null = 1 - self._among_rivals(self._token_at(start - 1), lambda rival: b"null" in rival)
        if first == b'"':
            return not_null * self._chance(start + 1, end)
        ends = 1.0
        if (after := self._token_at(end)) > self._token_at(end - 1) and end < len(self._text):
            ends = self._among_rivals(after, lambda rival: bool(_AFTER_NUMBER.match(rival)))
        return not_null * self._chance(start, end) * ends

    def _chance(self, start: int, end: int) -> float:
        """Of the tokens that spell this stretch. The last may go on in any way."""
        first, last = self._token_at(start), self._token_at(end - 1)
        wanted = self._text[self._starts[last] : end]
        inner = math.exp(self._scores.values[first:last].sum())
        return inner * self._among_rivals(last, lambda rival: rival.startswith(wanted))

    def _among_rivals(self, place: int, counts: Callable[[bytes], bool]) -> float:
        """The probability of the tokens there that count, of the likeliest few and the chosen one."""
        scores = self._scores
        rivals = dict(
            zip(scores.top_tokens[place, :RIVALS].tolist(), scores.top_values[place].tolist(), strict=False)
        )
        rivals[int(scores.tokens[place])] = float(scores.values[place])
        return min(1, sum(math.exp(value) for token, value in rivals.items() if counts(self._piece(token))))

    def _token_at(self, offset: int) -> int:
        return max(0, bisect_right(self._starts, offset) - 1)


def _paths(steps: list[str | int | None]) -> list[str]:
    def further(path: str, step: str | int | None) -> str:
        return f"{path}[{step}]" if isinstance(step, int) else f"{path}.{step}" if path else str(step)

    paths = list(accumulate(steps, further, initial=""))[1:]
    return [WHOLE, *paths] if steps and isinstance(steps[0], int) else paths
