"""The Conclave: several candidates answer, and their results are put to a vote."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from reame.decide.prose import ProseReader
from reame.decide.results import Result, canonical, of_json, read_json, words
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

    def __init__(self, options: Options, question: str = "") -> None:
        self._options = options
        self._prose = ProseReader(question)

    def enough(self, replies: Sequence[Reply | None]) -> int | None:
        counted, leaders = self._count(replies, _WHOLE)
        if 2 * len(leaders) <= self._options.conclave:
            return None
        return max(len(reply.tokens) for reply in counted) if self._options.deterministic else 0

    def conclude(self, replies: Sequence[Reply]) -> Reply:
        counted, leaders = self._count(replies, _WHOLE)
        if not counted:
            counted, leaders = self._count(replies, {"length"})
        winner = leaders[0] if len(leaders) > 1 else _medoid(counted)
        vote = Vote(
            consensus=len(leaders),
            of=self._options.conclave,
            counted=len(counted),
            fields=_agreement(winner, counted) if self._options.json_schema else {},
        )
        return replace(winner, vote=vote)

    def _count(self, replies: Sequence[Reply | None], endings: set[str]) -> tuple[list[Reply], list[Reply]]:
        """The replies that it takes to reach a majority, or else all, and the most of those that agree.

        Both are in the order of the members.
        """
        finished = {i: reply for i, reply in enumerate(replies) if reply and reply.finish_reason in endings}
        camps: list[dict[int, Result]] = []
        for index in sorted(finished, key=lambda index: len(finished[index].tokens)):
            result = self._result(finished[index])
            # "5" agrees with "5 km" and with "5 m", which do not agree with each other.
            camp = next((camp for camp in camps if all(map(result.agrees_with, camp.values()))), {})
            if not camp:
                camps.append(camp)
            camp[index] = result
            if 2 * len(camp) > self._options.conclave:
                break
        counted = sorted(index for camp in camps for index in camp)
        leaders = max(sorted(camps, key=min), key=len, default={})
        return [finished[index] for index in counted], [finished[index] for index in sorted(leaders)]

    def _result(self, reply: Reply) -> Result:
        if reply.tool_calls:
            return Result(str([(call.name, of_json(call.arguments).value) for call in reply.tool_calls]))
        return self._prose.result(reply.text) if self._options.json_schema is None else of_json(reply.text)


def _agreement(winner: Reply, counted: Sequence[Reply]) -> dict[str, int]:
    answers = [_fields(reply) for reply in counted]
    return {name: sum(each.get(name) == value for each in answers) for name, value in _fields(winner).items()}


def _fields(reply: Reply) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        if isinstance(answer := read_json(reply.text), dict):
            return {name: canonical(value) for name, value in answer.items()}
    return {}


def _medoid(replies: Sequence[Reply]) -> Reply:
    """The reply whose words have most in common with the others', by Jaccard's index."""
    bags = [set(words(reply.text)) for reply in replies]
    likeness = [sum(len(bag & other) / (len(bag | other) or 1) for other in bags) for bag in bags]
    return replies[likeness.index(max(likeness))]
