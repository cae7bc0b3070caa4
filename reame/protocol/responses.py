"""/v1/responses. A stored response is a session that has branched off the previous one."""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from pydantic import MISSING

from reame.engine import Engine
from reame.errors import RequestError
from reame.generation import Generation
from reame.protocol.exchange import Events, Exchange
from reame.protocol.failures import Failure
from reame.protocol.replies import ReplyObject, decisions_of
from reame.protocol.requests import Defaults
from reame.protocol.response_replies import (
    AnyItem,
    ContentEvent,
    ErrorEvent,
    FunctionCallItem,
    IncompleteDetails,
    InputTokensDetails,
    ItemEvent,
    MessageItem,
    NumberedEvent,
    OutputText,
    OutputTokensDetails,
    Part,
    ReasoningItem,
    ReasoningText,
    ResponseObject,
    ResponseUsage,
    Status,
    StatusEvent,
)
from reame.protocol.response_request import ResponseRequest
from reame.protocol.stored_items import StoredItems, item_id
from reame.protocol.task_answers import submit_to_task
from reame.reply import Piece, Reply
from reame.request.messages import ToolCall

_ECHOED = {"instructions", "previous_response_id", "max_output_tokens", "metadata", "tool_choice", "tools"}


def session_of(response_id: str) -> str:
    return f"sess_{response_id.removeprefix('resp_')}"


@dataclass
class _Output:
    """An item of a response's output, as it grows. `kind` is the word for its text in the names of events."""

    kind: str
    index: int
    call: ToolCall | None
    id: str
    text: str = ""

    def item(self, status: Status) -> AnyItem:
        if call := self.call:
            return FunctionCallItem(
                id=self.id, status=status, call_id=call.id, name=call.name, arguments=self.text
            )
        item_type = ReasoningItem if self.kind == "reasoning_text" else MessageItem
        return item_type(id=self.id, status=status, content=[] if status == "in_progress" else [self._part()])

    def open(self) -> Iterator[NumberedEvent]:
        yield ItemEvent(
            type="response.output_item.added", output_index=self.index, item=self.item("in_progress")
        )
        if not self.call:
            yield self._event("content_part.added", part=self._part())

    def append(self, text: str) -> NumberedEvent:
        self.text += text
        return self._event(f"{self.kind}.delta", delta=text)

    def close(self, status: Status) -> Iterator[NumberedEvent]:
        if self.call:
            yield self._event(f"{self.kind}.done", name=self.call.name, arguments=self.text)
        else:
            yield self._event(f"{self.kind}.done", text=self.text)
            yield self._event("content_part.done", part=self._part())
        yield ItemEvent(type="response.output_item.done", output_index=self.index, item=self.item(status))

    def _part(self) -> Part:
        return ReasoningText(text=self.text) if self.kind == "reasoning_text" else OutputText(text=self.text)

    def _event(self, name: str, /, **fields: Any) -> ContentEvent:
        return ContentEvent(
            type=f"response.{name}",
            item_id=self.id,
            output_index=self.index,
            content_index=MISSING if self.call else 0,
            logprobs=() if name.startswith("output_text") else MISSING,
            **fields,
        )


class ResponseExchange(Exchange):
    field_names = {  # noqa: RUF012
        "schema": "text.format",
        "thinking": "reasoning",
        "max_tokens": "max_output_tokens",
        "messages": "input",
        "system": "instructions",
        "session": "previous_response_id",
    }

    def __init__(self, request: ResponseRequest, engine: Engine, defaults: Defaults, tenant: str) -> None:
        super().__init__(stream=request.stream)
        self._request = request
        self._engine = engine
        self._tenant = tenant
        defaults = defaults if request.task is None else Defaults()
        self._options: dict[str, Any] = request.engine_options(defaults) | {"tenant": tenant}
        self._created_at = int(time.time())
        self._id = f"resp_{secrets.token_hex(16)}"
        self._session: str | None = None
        self._kept = False
        self._outputs: dict[str, _Output] = {}
        self._numbers = count()

    def start(self, started: list[Generation]) -> None:
        request, previous = self._request, self._request.previous_response_id
        prompt = request.engine_prompt(StoredItems(self._engine.sessions, self._tenant).look_up)
        if request.task is not None:
            options = self._options | {"session": previous}
            started.append(submit_to_task(self._engine, request.task, prompt, options))
            return
        if request.store or previous is not None:
            try:
                self._session = self._engine.sessions.branch(previous and session_of(previous), self._tenant)
            except RequestError as error:
                if error.code != "session_not_found":
                    raise
                message = "There is no such response. It was not stored, or is no longer."
                raise RequestError(message, "previous_response_id", "previous_response_not_found") from None
            self._id = self._session.replace("sess_", "resp_")
        submit = self._engine.stream if self.stream else self._engine.submit
        started.append(submit(prompt, session=self._session, **self._options))

    def whole(self, replies: Sequence[Reply]) -> ResponseObject:
        self.piece(0, replies[0].piece)
        self.finish(0, replies[0])
        return self._conclude(replies[0])

    def opening(self) -> Events:
        created = StatusEvent(type="response.created", response=self._response("in_progress", output=[]))
        return [*self._numbered(created), *self.heartbeat()]

    def piece(self, index: int, piece: Piece) -> Events:
        events: list[NumberedEvent] = []
        texts = [("reasoning_text", piece.reasoning, None), ("output_text", piece.text, None)]
        calls = [("function_call_arguments", call.arguments, call) for call in piece.tool_calls]
        for kind, text, call in [*texts, *calls]:
            if text or call:
                output = self._output(kind, call, events)
                events.append(output.append(text))
        return self._numbered(*events)

    def finish(self, index: int, reply: Reply) -> Events:
        events: list[NumberedEvent] = []
        if not self._outputs:
            self._output("output_text", None, events)
        for output in self._outputs.values():
            events += output.close(_status(reply))
        return self._numbered(*events)

    def closing(self, replies: Sequence[Reply]) -> Events:
        response = self._conclude(replies[0])
        return self._numbered(StatusEvent(type=f"response.{response.status}", response=response))

    def heartbeat(self) -> Events:
        response = self._response("in_progress", output=[])
        return self._numbered(StatusEvent(type="response.in_progress", response=response))

    def failure(self, failure: Failure) -> ReplyObject:
        error = failure.body().error
        event = ErrorEvent(message=error.message, param=error.param, code=error.code, error=error)
        return self._numbered(event)[0]

    def clean_up(self) -> None:
        if self._session and not self._kept:
            self._engine.sessions.drop_branch(self._session)

    def _output(self, kind: str, call: ToolCall | None, events: list[NumberedEvent]) -> _Output:
        """One that is new adds its opening to `events`."""
        key = call.id if call else kind
        if key not in self._outputs:
            prefix = "fc" if call else "msg" if kind == "output_text" else "rs"
            number = sum(output.kind == kind for output in self._outputs.values())
            self._outputs[key] = _Output(kind, len(self._outputs), call, item_id(prefix, self._id, number))
            events += self._outputs[key].open()
        return self._outputs[key]

    def _numbered(self, *events: NumberedEvent) -> Events:
        for event in events:
            event.sequence_number = next(self._numbers)
        return events

    def _conclude(self, reply: Reply) -> ResponseObject:
        if self._session and self._request.store:
            self._engine.sessions.keep_branch(self._session, self._tenant)
            self._kept = True
        status = _status(reply)
        return self._response(
            status,
            output=[output.item(status) for output in self._outputs.values()],
            incomplete_details=IncompleteDetails() if status == "incomplete" else None,
            usage=self._usage(reply),
            timings=reply.timings,
            **decisions_of(reply),
        )

    def _usage(self, reply: Reply) -> ResponseUsage:
        usage = reply.usage
        reasoning = len(self._engine.tokenize(reply.reasoning, bos=False)) if reply.reasoning else 0
        return ResponseUsage(
            input_tokens=usage.prompt_tokens,
            input_tokens_details=InputTokensDetails(cached_tokens=usage.cached_tokens),
            output_tokens=usage.completion_tokens,
            output_tokens_details=OutputTokensDetails(
                reasoning_tokens=min(reasoning, usage.completion_tokens)
            ),
            total_tokens=usage.prompt_tokens + usage.completion_tokens,
        )

    def _response(self, status: Status, **fields: Any) -> ResponseObject:
        return ResponseObject(
            id=self._id,
            created_at=self._created_at,
            model=self._engine.name,
            status=status,
            parallel_tool_calls=self._request.parallel_tool_calls is not False,
            **self._request.model_dump(include=_ECHOED),
            **fields,
        )


def _status(reply: Reply) -> Status:
    return "incomplete" if reply.finish_reason == "length" else "completed"
