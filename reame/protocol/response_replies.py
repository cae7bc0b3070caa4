"""The reply of /v1/responses, and the events of its stream."""

from typing import Any, Literal

from pydantic import MISSING

from reame.protocol.failures import Error
from reame.protocol.replies import Decisions, ReplyObject
from reame.reply import Timings

Status = Literal["in_progress", "completed", "incomplete"]


class OutputText(ReplyObject):
    type: Literal["output_text"] = "output_text"
    text: str
    annotations: tuple[()] = ()


class ReasoningText(ReplyObject):
    type: Literal["reasoning_text"] = "reasoning_text"
    text: str


Part = OutputText | ReasoningText


class OutputItem(ReplyObject):
    id: str
    status: Status


class MessageItem(OutputItem):
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    content: list[Part]


class ReasoningItem(OutputItem):
    type: Literal["reasoning"] = "reasoning"
    summary: tuple[()] = ()
    content: list[Part]


class FunctionCallItem(OutputItem):
    type: Literal["function_call"] = "function_call"
    call_id: str
    name: str
    arguments: str


AnyItem = MessageItem | ReasoningItem | FunctionCallItem


class IncompleteDetails(ReplyObject):
    reason: Literal["max_output_tokens"] = "max_output_tokens"


class InputTokensDetails(ReplyObject):
    cached_tokens: int
    cache_write_tokens: int = 0


class OutputTokensDetails(ReplyObject):
    reasoning_tokens: int


class ResponseUsage(ReplyObject):
    input_tokens: int
    input_tokens_details: InputTokensDetails
    output_tokens: int
    output_tokens_details: OutputTokensDetails
    total_tokens: int


class ResponseObject(Decisions):
    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str
    status: Status
    output: list[AnyItem]
    error: None = None
    instructions: str | None
    previous_response_id: str | None
    max_output_tokens: int | None
    metadata: dict[str, str] | None
    tools: list[dict[str, Any]]
    tool_choice: str | dict[str, Any]
    parallel_tool_calls: bool
    incomplete_details: IncompleteDetails | MISSING | None = MISSING
    usage: ResponseUsage | MISSING = MISSING
    timings: Timings | MISSING = MISSING


class NumberedEvent(ReplyObject):
    type: str
    sequence_number: int = 0

    @property
    def event_name(self) -> str:
        return self.type


class StatusEvent(NumberedEvent):
    """The response has been created, is in progress, or has ended."""

    response: ResponseObject


class ItemEvent(NumberedEvent):
    """An item of the output has been added, or is done."""

    output_index: int
    item: AnyItem


class ContentEvent(NumberedEvent):
    """An item's text or arguments have begun, have grown, or are done."""

    item_id: str
    output_index: int
    content_index: int | MISSING = MISSING
    logprobs: tuple[()] | MISSING = MISSING
    part: Part | MISSING = MISSING
    delta: str | MISSING = MISSING
    text: str | MISSING = MISSING
    name: str | MISSING = MISSING
    arguments: str | MISSING = MISSING


class ErrorEvent(NumberedEvent):
    type: Literal["error"] = "error"
    message: str
    param: str | None
    code: str | None
    error: Error


ResponseEvent = StatusEvent | ItemEvent | ContentEvent | ErrorEvent
