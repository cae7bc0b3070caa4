"""Checks prompts, and turns them into tokens."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reame import _native
from reame._native import common_prefix
from reame.errors import RequestError
from reame.request import tools
from reame.request.framing import Frame, frame
from reame.request.history import EXAMPLE_TOOL, Shaper
from reame.request.messages import Conversation, Message, MessageDict, read_messages, read_text
from reame.request.options import Options

TokenIds = Sequence[int] | NDArray[np.integer[Any]]
Prompt = str | TokenIds | Sequence[MessageDict]
ReadPrompt = str | list[int] | Conversation

# Two texts that no tokenizer starts alike. Where their encodings part, what comes before them ends.
_UNLIKE = ("a", "0")
# Each takes a slot and a copy of the state. Only the last few of a prompt are kept.
_MOST_BREAKPOINTS = 4


class Encoded(NamedTuple):
    tokens: list[int]
    checkpoints: Sequence[int] = ()
    """Where a recurrent model should keep its state."""
    chat: _native.Chat | None = None
    """Set when the answer may hold reasoning, or calls in the template's own form."""
    plain_tools: tuple[tools.Tool, ...] = ()


def read_prompt(prompt: object) -> ReadPrompt:
    """Tells text, token ids and messages apart."""
    if isinstance(prompt, str):
        return read_text(prompt, "prompt")
    if isinstance(prompt, Sequence) and prompt and isinstance(prompt[0], Mapping):
        return read_messages(prompt)
    return read_token_ids(
        prompt, "prompt", "A prompt must be text, a list of token ids or a list of messages."
    )


def read_token_ids(
    given: object, name: str, refusal: str = "Token ids must be a list of whole numbers."
) -> list[int]:
    with suppress(TypeError):
        if not isinstance(given, bytes | Mapping):
            return [operator.index(token) for token in given]  # type: ignore[attr-defined]
    raise RequestError(refusal, name)


@dataclass(frozen=True)
class Encoder:
    tokenizer: _native.Tokenizer
    vocabulary_size: int
    wants_checkpoints: bool

    def encode(self, prompt: ReadPrompt, options: Options, history: Sequence[int] = ()) -> Encoded:
        """A raw prompt continues `history`. A conversation carries its own."""
        options.check_suits(chat=isinstance(prompt, Conversation))
        if isinstance(prompt, Conversation) and options.continue_final_message:
            return self._encode_unfinished(prompt, options)
        if isinstance(prompt, Conversation):
            return self._encode_chat(prompt, options)
        if options.suffix:
            return Encoded(self._encode_gap(prompt, options.suffix))
        if isinstance(prompt, str):
            # A space at the end belongs to the label's first token.
            prompt = self.tokenizer.encode(
                prompt.rstrip(" ") if options.labels else prompt, begins=not history
            )
        self.check_tokens(prompt, "prompt")
        return Encoded([*history, *prompt])

    def encode_prefix(self, prompt: ReadPrompt, options: Options) -> Encoded:
        """What later requests that start with `prompt` will share."""
        if not isinstance(prompt, Conversation):
            return self.encode(prompt, options)
        messages = prompt.messages
        # Whatever is asked later follows the last message's text.
        prompt = replace(
            prompt, breakpoints=[*prompt.breakpoints, (len(messages) - 1, len(messages[-1].content))]
        )
        if messages[-1].role in ("user", "tool"):
            return self.encode(prompt, options)
        # A template may show these messages otherwise, or not at all, until the user has spoken.
        first, second = (
            self.encode(replace(prompt, messages=[*messages, Message("user", text)]), options)
            for text in _UNLIKE
        )
        shared = common_prefix(first.tokens, second.tokens)
        # The last two, for the end of these messages and for the next turn, give way to what is shared.
        earlier = [end for end in first.checkpoints[:-2] if end < shared]
        return Encoded(first.tokens[:shared], [*earlier, shared] if self.wants_checkpoints else ())

    def check_tokens(self, tokens: Sequence[int], name: str) -> None:
        if tokens and not 0 <= min(tokens) <= max(tokens) < self.vocabulary_size:
            raise RequestError(f"The token ids of {name} must be from 0 to {self.vocabulary_size - 1}.", name)

    def opening_of_next_turn(self, messages: list[Message]) -> list[int]:
        """The tokens that any further user message will follow. Templates may rewrite earlier turns."""
        bare = Frame(conversation=Conversation(messages), plain_history=not self._knows_tools)
        first, second = (self._render(bare, [*messages, Message("user", text)]).tokens for text in _UNLIKE)
        return first[: common_prefix(first, second)]

    @cached_property
    def _knows_tools(self) -> bool:
        with _blaming_messages():
            return self.tokenizer.knows_tools()

    @cached_property
    def _shapers(self) -> dict[bool, Shaper]:
        """By whether tools are shown, for which a model may have a second template."""

        def render(offered: list[tuple[str, str, str]], messages: list[Message]) -> bytes:
            return self.tokenizer.decode(self.tokenizer.chat(messages, tools=offered).tokens)

        return {bool(offered): Shaper(partial(render, offered)) for offered in ([], [EXAMPLE_TOOL])}

    @cached_property
    def _before_answer(self) -> str:
        """A space if the template, or the tokenizer after a marker such as `[/INST]`, puts one there."""
        asked = [Message("user", _UNLIKE[0])]
        bare = Frame(conversation=Conversation(asked))
        opening, answered = (
            self.tokenizer.decode(self._render(bare, messages).tokens)
            for messages in (asked, [*asked, Message("assistant", "Answer"), *asked])
        )
        return " " if answered.startswith(opening + b" Answer") else ""

    def _encode_unfinished(self, conversation: Conversation, options: Options) -> Encoded:
        *earlier, last = conversation.messages
        if not earlier or last.role != "assistant" or last.tool_calls:
            raise RequestError(
                "Invalid continue_final_message: the last message must be a reply of the assistant's.",
                "continue_final_message",
            )
        asked = Conversation(earlier, [mark for mark in conversation.breakpoints if mark[0] < len(earlier)])
        opening = self._encode_chat(asked, options)
        lead = self._before_answer if last.content[:1].strip() else ""
        begun = self.tokenizer.encode_text(lead + last.content, begins=False)
        return opening._replace(tokens=[*opening.tokens, *begun])

    def _encode_gap(self, prefix: str | list[int], suffix: str) -> list[int]:
        if not isinstance(prefix, str):
            raise RequestError("Invalid suffix: it needs a prompt that is text.", "suffix")
        if not (tokens := self.tokenizer.encode_gap(prefix, suffix)):
            raise RequestError(
                "Invalid suffix: this model has no tokens for filling in the middle.", "suffix"
            )
        return tokens

    def _encode_chat(self, conversation: Conversation, options: Options) -> Encoded:
        framed = frame(conversation, options, knows_tools=self._knows_tools)
        try:
            chat = self._render(framed, framed.conversation.messages)
        except RequestError:
            if not self._fails_on(framed.template_options["tools"]):
                raise
            framed = frame(conversation, options, knows_tools=False)
            chat = self._render(framed, framed.conversation.messages)
        tokens = chat.tokens
        if framed.lead:
            tokens = [*tokens, *self.tokenizer.encode(self._before_answer + framed.lead, begins=False)]
        checkpoints = self._checkpoints(framed, tokens) if self.wants_checkpoints else ()
        return Encoded(tokens, checkpoints, chat if chat.has_parts else None, framed.plain_tools)

    def _fails_on(self, offered: Sequence[tuple[str, str, str]]) -> bool:
        """Some templates cannot describe every schema."""
        try:
            self.tokenizer.chat([Message("user", _UNLIKE[0])], tools=offered)
        except ValueError:
            return bool(offered)
        return False

    def _checkpoints(self, framed: Frame, tokens: list[int]) -> list[int]:
        messages = framed.conversation.messages
        variants = []
        for index, offset in framed.conversation.breakpoints[-_MOST_BREAKPOINTS:]:
            content = messages[index].content
            # The message changes at the breakpoint: it ends there, or goes on if it ended there.
            changed = content[:offset] if offset < len(content) else f"{content}\n{_UNLIKE[0]}"
            variants.append(
                [*messages[:index], messages[index]._replace(content=changed), *messages[index + 1 :]]
            )
        if messages[-1].role == "user":
            variants.append([*messages, Message("assistant", _UNLIKE[0]), Message("user", _UNLIKE[0])])
        ends = (common_prefix(tokens, self._render(framed, variant).tokens) for variant in variants)
        # The last token is always computed, so a state after it could not serve this prompt again.
        return [min(end, len(tokens) - 1) for end in ends]

    def _render(self, framed: Frame, messages: list[Message]) -> _native.Chat:
        shaper = self._shapers[bool(framed.template_options.get("tools"))]
        refusals = []
        with _blaming_messages():
            for shown in shaper.shapes(messages, plain=framed.plain_history):
                try:
                    return self.tokenizer.chat(shown, **framed.template_options)
                except ValueError as refusal:
                    refusals.append(refusal)
            raise refusals[-1]


@contextmanager
def _blaming_messages() -> Iterator[None]:
    try:
        yield
    except _native.CannotThink as error:
        raise RequestError(f"Thinking was asked for, but {error}.", "thinking") from None
    except ValueError as error:
        raise RequestError(f"These messages cannot be used: {error}", "messages") from None
