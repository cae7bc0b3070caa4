"""The replies to a chat and to a completion, whole and in chunks."""

from collections.abc import Sequence
from typing import Literal

from pydantic import MISSING

from reame.protocol.logprobs import ChatLogprobs, TextLogprobs
from reame.protocol.replies import CompletionUsage, Decisions, ReplyObject
from reame.reply import Timings
from reame.request.messages import ToolCall


class FunctionCall(ReplyObject):
    name: str
    arguments: str


class MessageToolCall(ReplyObject):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall

    @staticmethod
    def of(call: ToolCall) -> "MessageToolCall":
        return MessageToolCall(id=call.id, function=FunctionCall(name=call.name, arguments=call.arguments))


class AssistantMessage(ReplyObject):
    role: Literal["assistant"] = "assistant"
    content: str | None
    reasoning_content: str | MISSING = MISSING
    tool_calls: list[MessageToolCall] | MISSING = MISSING
    refusal: None = None


class FunctionDelta(ReplyObject):
    name: str | MISSING = MISSING
    arguments: str


class ToolCallDelta(ReplyObject):
    """Only the first of a call has its id, type and name."""

    index: int
    id: str | MISSING = MISSING
    type: Literal["function"] | MISSING = MISSING
    function: FunctionDelta


class MessageDelta(ReplyObject):
    role: Literal["assistant"] | MISSING = MISSING
    content: str | MISSING = MISSING
    reasoning_content: str | MISSING = MISSING
    tool_calls: list[ToolCallDelta] | MISSING = MISSING


class Choice(Decisions):
    index: int
    finish_reason: Literal["stop", "length", "tool_calls"] | None = None


class ChatChoice(Choice):
    logprobs: ChatLogprobs | None = None
    message: AssistantMessage


class ChunkChoice(Choice):
    logprobs: ChatLogprobs | None = None
    delta: MessageDelta


class TextChoice(Choice):
    logprobs: TextLogprobs | None = None
    text: str


class ChoicesReply(Decisions):
    """Its own decisions are those of the first choice."""

    id: str
    created: int
    model: str
    system_fingerprint: str
    object: str
    choices: Sequence[Choice]
    usage: CompletionUsage | MISSING | None = MISSING
    timings: Timings | MISSING = MISSING


class ChatCompletion(ChoicesReply):
    object: Literal["chat.completion"] = "chat.completion"
    choices: list[ChatChoice]


class ChatCompletionChunk(ChoicesReply):
    object: Literal["chat.completion.chunk"] = "chat.completion.chunk"
    choices: list[ChunkChoice]


class TextCompletion(ChoicesReply):
    """It is also the shape of its chunks."""

    object: Literal["text_completion"] = "text_completion"
    choices: list[TextChoice]
