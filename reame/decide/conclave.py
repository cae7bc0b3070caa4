"""The Conclave: several candidates answer, and their results are put to a vote."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reame.reply import Reply, Vote
from reame.request.options import Options

# Colder candidates would only repeat the first, and much hotter ones are wrong more often than it is.
_LEAST_TEMPERATURE = 0.5
_HEAT_STEP = 0.05
_MOST_HEAT_STEPS = 4
# Choices take the seeds next to the request's, and each of them may hold a Conclave.
_SEED_STEP = 2**32
# The last number of an answer that was cut short is not its result.
_WHOLE = {"stop", "tool_calls"}

_NUMBER = re.compile(
    r"((?<![\w)])[-\N{MINUS SIGN}])?(\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.(\d+))?"
)
_WORD = re.compile(r"\w+")


def candidates(options: Options) -> list[Options]:
    """The first is the request untouched. The others are as repeatable as it is."""
    others = (
        options.shifted(index * _SEED_STEP).model_copy(
            update={
                "temperature": max(options.temperature, _LEAST_TEMPERATURE)
                + _HEAT_STEP * min(index, _MOST_HEAT_STEPS)
            }
        )
        for index in range(1, options.conclave)
    )
    return [options, *others]


class Conclave:
    """Votes are counted from the shortest answer up, which is the order in which candidates that advance
    together finish. Drafts may change the real order, but so they cannot change the outcome."""

    def __init__(self, options: Options) -> None:
        self._options = options

    def enough(self, replies: Sequence[Reply | None]) -> int | None:
        counted, decided = self._count(replies, _WHOLE)
        if not decided:
            return None
        return max(len(reply.tokens) for reply in counted) if self._options.deterministic else 0

    def conclude(self, replies: Sequence[Reply]) -> Reply:
        counted = self._count(replies, _WHOLE)[0] or self._count(replies, {"length"})[0]
        votes = Counter(map(self._result, counted))
        consensus = max(votes.values())
        leaders = [reply for reply in counted if votes[self._result(reply)] == consensus]
        winner = leaders[0] if consensus > 1 else _medoid(counted)
        vote = Vote(
            consensus=consensus,
            of=self._options.conclave,
            counted=len(counted),
            fields=_agreement(winner, counted) if self._options.json_schema else {},
        )
        return replace(winner, vote=vote)

    def _count(self, replies: Sequence[Reply | None], endings: set[str]) -> tuple[list[Reply], bool]:
        """The replies that it takes to reach a majority, in the order of the members, or else all."""
        finished = {i: reply for i, reply in enumerate(replies) if reply and reply.finish_reason in endings}
        votes: Counter[str] = Counter()
        counted = []
        decided = False
        for index in sorted(finished, key=lambda index: len(finished[index].tokens)):
            counted.append(index)
            votes[result := self._result(finished[index])] += 1
            if decided := 2 * votes[result] > self._options.conclave:
                break
        return [finished[index] for index in sorted(counted)], decided

    def _result(self, reply: Reply) -> str:
        if reply.tool_calls:
            return str([(call.name, final_result(call.arguments, is_json=True)) for call in reply.tool_calls])
        return final_result(reply.text, is_json=self._options.json_schema is not None)


def final_result(text: str, *, is_json: bool) -> str:
    """Equal for two answers that say the same in the end."""
    if is_json:
        with suppress(ValueError, RecursionError):  # It may have been cut short.
            return _canonical(_read(text))
    elif numbers := _NUMBER.findall(text):
        sign, whole, fraction = numbers[-1]
        number = f"{whole.replace(',', '').lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
        return f"-{number}" if sign and number != "0" else number
    return " ".join(_WORD.findall(text.casefold())) or text.strip()


def _read(text: str) -> Any:
    return json.loads(text, parse_float=lambda number: _whole_if_it_is(float(number)))


def _whole_if_it_is(number: float) -> float:
    return int(number) if number.is_integer() else number


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _agreement(winner: Reply, counted: Sequence[Reply]) -> dict[str, int]:
    answers = [_fields(reply) for reply in counted]
    return {name: sum(each.get(name) == value for each in answers) for name, value in _fields(winner).items()}


def _fields(reply: Reply) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        if isinstance(answer := _read(reply.text), dict):
            return {name: _canonical(value) for name, value in answer.items()}
    return {}


def _medoid(replies: Sequence[Reply]) -> Reply:
    """The reply whose words have most in common with the others', by Jaccard's index."""
    bags = [set(_WORD.findall(reply.text.casefold())) for reply in replies]
    likeness = [sum(len(bag & other) / (len(bag | other) or 1) for other in bags) for bag in bags]
    return replies[likeness.index(max(likeness))]
