"""A conversation, and how callers write one: as OpenAI's messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from reame.errors import RequestError

MessageDict = Mapping[str, Any]
FinishReason = Literal["stop", "length", "tool_calls", "cancelled"]

MOST_MESSAGES = 10_000
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": self.arguments},
        }


class Message(NamedTuple):
    role: str
    content: str
    reasoning_content: str = ""
    name: str = ""
    tool_call_id: str = ""
    tool_calls: tuple[ToolCall, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        given = self._asdict() | {"tool_calls": [call.to_dict() for call in self.tool_calls]}
        return {name: value for name, value in given.items() if value or name == "content"}


@dataclass(frozen=True)
class Conversation:
    messages: list[Message]
    breakpoints: list[tuple[int, int]] = field(default_factory=list)
    """Each a message's index, and an offset in its content."""

    def after(self, history: Sequence[Message]) -> "Conversation":
        shifted = [(len(history) + index, offset) for index, offset in self.breakpoints]
        return Conversation([*history, *self.messages], shifted)

    @property
    def system(self) -> str | None:
        return self.messages[0].content if self.messages[0].role == "system" else None

    def instructed(self, instruction: str) -> "Conversation":
        """Adds to the system message, which comes before any document and so is computed once."""
        if self.system is None:
            return self.after([Message("system", instruction)])
        first = self.messages[0]._replace(content=f"{self.system}\n\n{instruction}")
        return replace(self, messages=[first, *self.messages[1:]])


def read_messages(messages: object) -> Conversation:
    if (
        isinstance(messages, str)
        or not isinstance(messages, Sequence)
        or not 0 < len(messages) <= MOST_MESSAGES
    ):
        raise RequestError(f"messages must be a list of 1 to {MOST_MESSAGES} messages.", "messages")
    conversation = Conversation([])
    for index, given in enumerate(messages):
        message, offsets = read_message(given, f"messages[{index}]")
        conversation.messages.append(message)
        conversation.breakpoints.extend((index, offset) for offset in offsets)
    return conversation


def read_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise RequestError(f"{name} must be text.", name)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise RequestError(f"{name} is not valid Unicode: it holds half of a surrogate pair.", name) from None
    return value


def read_message(given: Any, name: str) -> tuple[Message, list[int]]:
    """A message, and the offsets of its breakpoints."""
    role = given.get("role") if isinstance(given, Mapping) else None
    if not isinstance(role, str) or role not in _ROLES:
        raise RequestError(
            f"{name} needs a role: system, developer, user, assistant or tool.", f"{name}.role"
        )
    calls = _read_calls(given.get("tool_calls") or (), f"{name}.tool_calls")
    if calls and role != "assistant":
        raise RequestError(f"{name} has tool_calls, which only the assistant makes.", f"{name}.tool_calls")
    content, text, offsets = given.get("content"), "", []
    if content is None and calls:
        content = ""
    for part in content if isinstance(content, list | tuple) else [{"text": content}]:
        text += read_text(part.get("text") if isinstance(part, Mapping) else None, f"{name}.content")
        if part.get("prompt_cache_breakpoint"):
            offsets.append(len(text))
    reasoning, speaker, call_id = (
        read_text(given.get(key) or "", f"{name}.{key}")
        for key in ("reasoning_content", "name", "tool_call_id")
    )
    return Message(_ROLES[role], text, reasoning, speaker, call_id, calls), offsets


def _read_calls(calls: Any, name: str) -> tuple[ToolCall, ...]:
    try:
        found = [(call["id"], call["function"]["name"], call["function"]["arguments"]) for call in calls]
    except (KeyError, TypeError):
        raise RequestError(
            f"Each of {name} needs an id, and a function with name and arguments.", name
        ) from None
    return tuple(ToolCall(*(read_text(part, name) for part in call)) for call in found)
