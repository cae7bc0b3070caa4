"""Checks prompts and conversations, and turns them into tokens."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from reame._native import common_prefix
from reame.errors import RequestError

Message = Mapping[str, Any]
Prompt = str | Sequence[int] | Sequence[Message]

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
# Two texts that no tokenizer starts alike. Where their encodings part, what comes before them ends.
_UNLIKE = ("a", "0")
# Each takes a slot and a copy of the state. Only the last few of a prompt are kept.
_MOST_BREAKPOINTS = 4


class Tokenizer(Protocol):
    def encode(self, text: str, *, begins: bool = True) -> list[int]: ...
    def encode_chat(self, messages: Sequence[tuple[str, str]]) -> list[int]: ...


class Encoded(NamedTuple):
    tokens: list[int]
    checkpoints: list[int]
    """Where a recurrent model should keep its state."""


@dataclass(frozen=True)
class Conversation:
    messages: list[tuple[str, str]]
    breakpoints: list[tuple[int, int]] = field(default_factory=list)
    """Each a message's index, and an offset in its content."""

    def after(self, history: list[tuple[str, str]]) -> "Conversation":
        return Conversation(history + self.messages, [(len(history) + i, at) for i, at in self.breakpoints])


ReadPrompt = str | list[int] | Conversation


def read_prompt(prompt: object) -> ReadPrompt:
    """Tells text, token ids and messages apart."""
    if isinstance(prompt, str):
        return _text(prompt, "prompt")
    if isinstance(prompt, Sequence) and prompt and isinstance(prompt[0], Mapping):
        return read_messages(prompt)
    try:
        if not isinstance(prompt, bytes | Mapping):
            return [operator.index(token) for token in prompt]  # type: ignore[attr-defined]
    except TypeError:
        pass
    raise RequestError("A prompt must be text, a list of token ids or a list of messages.", "prompt")


def read_messages(messages: object) -> Conversation:
    if isinstance(messages, str) or not isinstance(messages, Sequence) or not messages:
        raise RequestError("messages must be a list of at least one message.", "messages")
    conversation = Conversation([])
    for index, message in enumerate(messages):
        name = f"messages[{index}]"
        role = message.get("role") if isinstance(message, Mapping) else None
        if not isinstance(role, str) or role not in _ROLES:
            raise RequestError(f"{name} needs a role: system, developer, user or assistant.", f"{name}.role")
        content, text = message.get("content"), ""
        for part in content if isinstance(content, list | tuple) else [{"text": content}]:
            text += _text(part.get("text") if isinstance(part, Mapping) else None, f"{name}.content")
            if part.get("prompt_cache_breakpoint"):
                conversation.breakpoints.append((index, len(text)))
        conversation.messages.append((_ROLES[role], text))
    return conversation


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise RequestError(f"{name} must be text.", name)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise RequestError(f"{name} is not valid Unicode: it holds half of a surrogate pair.", name) from None
    return value


@dataclass(frozen=True)
class Encoder:
    tokenizer: Tokenizer
    vocabulary_size: int
    wants_checkpoints: bool

    def encode(self, prompt: ReadPrompt, history: Sequence[int] = ()) -> Encoded:
        """A raw prompt continues `history`. A conversation carries its own."""
        if isinstance(prompt, Conversation):
            tokens = self._render(prompt.messages)
            return Encoded(tokens, self._checkpoints(prompt, tokens) if self.wants_checkpoints else [])
        if isinstance(prompt, str):
            prompt = self.tokenizer.encode(prompt, begins=not history)
        self.check_tokens(prompt, "prompt")
        return Encoded([*history, *prompt], [])

    def check_tokens(self, tokens: Sequence[int], name: str) -> None:
        if tokens and not 0 <= min(tokens) <= max(tokens) < self.vocabulary_size:
            raise RequestError(f"The token ids of {name} must be from 0 to {self.vocabulary_size - 1}.", name)

    def opening_of_next_turn(self, messages: list[tuple[str, str]]) -> list[int]:
        """The tokens that any further user message will follow. Templates may rewrite earlier turns."""
        first, second = (self._render([*messages, ("user", text)]) for text in _UNLIKE)
        return first[: common_prefix(first, second)]

    def _checkpoints(self, conversation: Conversation, tokens: list[int]) -> list[int]:
        messages = conversation.messages
        ends = []
        for index, offset in conversation.breakpoints[-_MOST_BREAKPOINTS:]:
            role, content = messages[index]
            # The message changes at the breakpoint: it ends there, or goes on if it ended there.
            changed = content[:offset] if offset < len(content) else f"{content}\n{_UNLIKE[0]}"
            ends.append(self._shared(tokens, [*messages[:index], (role, changed), *messages[index + 1 :]]))
        if messages[-1][0] == "user":
            ends.append(self._shared(tokens, [*messages, ("assistant", _UNLIKE[0]), ("user", _UNLIKE[0])]))
        # The last token is always computed, so a state after it could not serve this prompt again.
        return [min(end, len(tokens) - 1) for end in ends]

    def _shared(self, tokens: list[int], messages: list[tuple[str, str]]) -> int:
        return common_prefix(tokens, self._render(messages))

    def _render(self, messages: list[tuple[str, str]]) -> list[int]:
        try:
            return self.tokenizer.encode_chat(messages)
        except ValueError as error:
            raise RequestError(f"These messages cannot be used: {error}", "messages") from None
