"""Puts any conversation that OpenAI's API takes into a shape that a chat template shows whole."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from reame.request import tools
from reame.request.messages import Message, ToolCall
from reame.request.schemas import to_json

Round = tuple[Message, list[Message]]
"""A message, and the tool results that follow it."""

EXAMPLE_TOOL = ("example", "An example.", '{"type": "object", "properties": {"text": {"type": "string"}}}')


class Shaper:
    """A template may leave out what it does not expect, so it is first tried on examples."""

    def __init__(self, render: Callable[[list[Message]], bytes]) -> None:
        """`render` raises ValueError for what the template refuses."""
        self._render = render

    def shapes(self, messages: Sequence[Message], *, plain: bool) -> Iterator[list[Message]]:
        """The closest first. The others are for a template that refuses it."""
        rounds = [*map(_matched, _rounds(self._with_system_shown(messages)))]
        if (
            not plain
            and any(message.tool_calls or results for message, results in rounds)
            and self._shows_calls
        ):
            split = (
                rounds
                if self._shows_parallel_calls
                else [one for each in rounds for one in _one_by_one(*each)]
            )
            yield (own_form := [*map(_with_sound_calls, _flat(split))])
            yield _with_short_ids(_alternating(own_form))
        yield (shaped := tools.in_plain_form(_flat(rounds)))
        yield _alternating(shaped)

    def _with_system_shown(self, messages: Sequence[Message]) -> list[Message]:
        count = next((i for i, message in enumerate(messages) if message.role != "system"), len(messages))
        system, rest = _merged(messages[:count]), list(messages[count:])
        if any(message.role == "system" for message in rest) and not self._shows_later_system:
            rest = [each._replace(role="user") if each.role == "system" else each for each in rest]
        if not rest and not self._shows_system_alone:
            rest = [Message("user", "")]
        asked = [index for index, message in enumerate(rest) if message.role == "user"]
        if system and asked and rest[-1].role != "user" and not self._keeps_system_after_answer:
            rest[asked[-1]] = _joined([system.pop(), rest[asked[-1]]])._replace(role="user")
        return system + rest

    @cached_property
    def _shows_later_system(self) -> bool:
        return self._shows(_example("system", "user", "assistant", "system", "user"))

    @cached_property
    def _shows_system_alone(self) -> bool:
        return self._shows(_example("system"))

    @cached_property
    def _keeps_system_after_answer(self) -> bool:
        """Mistral's puts it into the last message, and only if that is the user's."""
        system, *rest = _example("system", "user", "assistant")
        return self._shows([system, *rest], wanted=[system.content])

    @cached_property
    def _shows_calls(self) -> bool:
        return self._shows(_example_of_calls(1))

    @cached_property
    def _shows_parallel_calls(self) -> bool:
        return self._shows(_example_of_calls(2))

    def _shows(self, messages: list[Message], wanted: Sequence[str] = ()) -> bool:
        arguments = [json.loads(call.arguments)["text"] for each in messages for call in each.tool_calls]
        try:
            shown = self._render(messages)
        except ValueError:
            return False
        return all(text.encode() in shown for text in wanted or [*(m.content for m in messages), *arguments])


def _example(*roles: str) -> list[Message]:
    return [Message(role, f"Message{index}") for index, role in enumerate(roles)]


def _example_of_calls(count: int) -> list[Message]:
    name = EXAMPLE_TOOL[0]
    calls = tuple(ToolCall(_short_id(n), name, json.dumps({"text": f"Argument{n}"})) for n in range(count))
    results = [Message("tool", f"Result{call.id}", name=name, tool_call_id=call.id) for call in calls]
    return [*_example("user"), Message("assistant", "", tool_calls=calls), *results]


def _with_sound_calls(message: Message) -> Message:
    try:
        calls = [
            call._replace(arguments=to_json(json.loads(call.arguments or "{}")))
            for call in message.tool_calls
        ]
    except (ValueError, RecursionError):
        raise ValueError("the arguments of a tool call are not JSON, or are nested too deeply.") from None
    return message._replace(tool_calls=tuple(calls))


def _rounds(messages: Sequence[Message]) -> list[Round]:
    rounds: list[Round] = []
    for message in messages:
        if message.role == "tool" and rounds:
            rounds[-1][1].append(message)
        else:
            rounds.append((message, []))
    return rounds


def _flat(rounds: Sequence[Round]) -> list[Message]:
    return [message for first, results in rounds for message in (first, *results)]


def _matched(round_: Round) -> Round:
    """Its results have their calls' names and order, since many templates show no ids."""
    message, results = round_
    calls = {call.id: (place, call.name) for place, call in enumerate(message.tool_calls)}
    if len(calls) < len(message.tool_calls) or not all(each.tool_call_id in calls for each in results):
        return round_
    named = [each._replace(name=each.name or calls[each.tool_call_id][1]) for each in results]
    return message, sorted(named, key=lambda each: calls[each.tool_call_id])


def _one_by_one(message: Message, results: list[Message]) -> Iterator[Round]:
    """Each call in a message of its own, with its result."""
    calls, taken = message.tool_calls, 0
    ids = {call.id for call in calls}
    for call in calls[:-1]:
        # A result that names no call answers the next in order.
        answered = any(
            each.tool_call_id == call.id or each.tool_call_id not in ids
            for each in results[taken : taken + 1]
        )
        yield message._replace(tool_calls=(call,)), results[taken : taken + answered]
        taken += answered
        message = message._replace(content="", reasoning_content="")
    yield message._replace(tool_calls=calls[-1:]), results[taken:]


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """The user speaks first, and no role twice in a row. Calls and their results stay as they are."""
    turns = _merged(messages)
    first = int(turns[0].role == "system")
    if first == len(turns) or turns[first].role != "user":
        turns.insert(first, Message("user", ""))
    return turns


def _merged(messages: Sequence[Message]) -> list[Message]:
    merged: list[Message] = []
    for role, run in groupby(messages, lambda each: "tool" if each.tool_calls else each.role):
        turns = list(run)
        merged += turns if role == "tool" else [_joined(turns)]
    return merged


def _joined(messages: Sequence[Message]) -> Message:
    return messages[-1]._replace(content="\n\n".join(each.content for each in messages if each.content))


def _with_short_ids(messages: Sequence[Message]) -> list[Message]:
    """Mistral's templates take ids of nine letters or digits, and nothing else."""
    ids: dict[str, str] = {}

    def short(given: str) -> str:
        return ids.setdefault(given, _short_id(len(ids)))

    return [
        message._replace(
            tool_calls=tuple(call._replace(id=short(call.id)) for call in message.tool_calls),
            tool_call_id=short(message.tool_call_id) if message.role == "tool" else "",
        )
        for message in messages
    ]


def _short_id(number: int) -> str:
    return f"call{number:05}"
