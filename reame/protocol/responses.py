"""/v1/responses. A stored response is a session that has branched off the previous one."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count

from reame.engine import Engine
from reame.errors import RequestError
from reame.generation import Generation
from reame.protocol.choices import verdicts_of
from reame.protocol.exchange import Exchange, Json
from reame.protocol.failures import Failure
from reame.protocol.requests import Defaults
from reame.protocol.response_request import ResponseRequest
from reame.reply import Piece, Reply
from reame.request.messages import ToolCall


def session_of(response_id: str) -> str:
    return f"sess_{response_id.removeprefix('resp_')}"


@dataclass
class _Item:
    """One of a response's outputs. `kind` is the word for its text in the names of events."""

    kind: str
    index: int
    call: ToolCall | None
    id: str
    text: str = ""

    def part(self, text: str) -> Json:
        return {"type": self.kind, "text": text} | ({"annotations": []} if self.kind == "output_text" else {})

    def shape(self, status: str) -> Json:
        head, parts = (
            {"id": self.id, "status": status},
            [] if status == "in_progress" else [self.part(self.text)],
        )
        if self.call:
            return head | {
                "type": "function_call",
                "call_id": self.call.id,
                "name": self.call.name,
                "arguments": self.text,
            }
        if self.kind == "reasoning_text":
            return head | {"type": "reasoning", "summary": [], "content": parts}
        return head | {"type": "message", "role": "assistant", "content": parts}

    def event(self, name: str, /, **fields: object) -> Json:
        place: Json = {"item_id": self.id, "output_index": self.index}
        if not self.call:
            place["content_index"] = 0
        if name.startswith("output_text"):
            place["logprobs"] = []
        return {"type": f"response.{name}", **place, **fields}

    def announce(self) -> Iterator[Json]:
        yield {
            "type": "response.output_item.added",
            "output_index": self.index,
            "item": self.shape("in_progress"),
        }
        if not self.call:
            yield self.event("content_part.added", part=self.part(""))

    def close(self, status: str) -> Iterator[Json]:
        if self.call:
            yield self.event(f"{self.kind}.done", name=self.call.name, arguments=self.text)
        else:
            yield self.event(f"{self.kind}.done", text=self.text)
            yield self.event("content_part.done", part=self.part(self.text))
        yield {"type": "response.output_item.done", "output_index": self.index, "item": self.shape(status)}


class Response(Exchange):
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
        self._options: Json = request.engine_options(defaults) | {"tenant": tenant}
        self._created_at = int(time.time())
        self._id = f"resp_{secrets.token_hex(16)}"
        self._session: str | None = None
        self._kept = False
        self._items: dict[str, _Item] = {}
        self._numbers = count()

    def start(self, started: list[Generation]) -> None:
        request, previous = self._request, self._request.previous_response_id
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
        started.append(submit(request.engine_prompt(), session=self._session, **self._options))

    def whole(self, replies: Sequence[Reply]) -> Json:
        self.piece(0, replies[0].piece)
        self.finish(0, replies[0])
        return self._conclude(replies[0])

    def opening(self) -> list[Json]:
        return (
            self._numbered({"type": "response.created", "response": self._shape("in_progress")})
            + self.heartbeat()
        )

    def piece(self, index: int, piece: Piece) -> list[Json]:
        events: list[Json] = []
        stretches = [("reasoning_text", piece.reasoning, None), ("output_text", piece.text, None)]
        for kind, text, call in [
            *stretches,
            *(("function_call_arguments", c.arguments, c) for c in piece.tool_calls),
        ]:
            if text or call:
                item = self._item(kind, call, events)
                item.text += text
                events.append(item.event(f"{kind}.delta", delta=text))
        return self._numbered(*events)

    def finish(self, index: int, reply: Reply) -> list[Json]:
        events: list[Json] = []
        if not self._items:
            self._item("output_text", None, events)
        return self._numbered(
            *events, *(event for item in self._items.values() for event in item.close(_status(reply)))
        )

    def closing(self, replies: Sequence[Reply]) -> list[Json]:
        return self._numbered(
            {"type": f"response.{_status(replies[0])}", "response": self._conclude(replies[0])}
        )

    def heartbeat(self) -> list[Json]:
        return self._numbered({"type": "response.in_progress", "response": self._shape("in_progress")})

    def failure(self, failure: Failure) -> Json:
        event = {"type": "error", "message": failure.message, "param": failure.param, "code": failure.code}
        return self._numbered(event | failure.body())[0]

    def clean_up(self) -> None:
        if self._session and not self._kept:
            with suppress(RequestError):  # It may have been forgotten meanwhile.
                self._engine.sessions.delete(self._session, tenant=self._tenant)

    def _item(self, kind: str, call: ToolCall | None, events: list[Json]) -> _Item:
        key = call.id if call else kind
        if key not in self._items:
            prefix = "fc" if call else "msg" if kind == "output_text" else "rs"
            self._items[key] = _Item(kind, len(self._items), call, f"{prefix}_{secrets.token_hex(12)}")
            events += self._items[key].announce()
        return self._items[key]

    def _numbered(self, *events: Json) -> list[Json]:
        return [event | {"sequence_number": next(self._numbers)} for event in events]

    def _conclude(self, reply: Reply) -> Json:
        if self._session and self._request.store:
            self._engine.sessions.keep_branch(self._session, self._tenant)
            self._kept = True
        status, usage = _status(reply), reply.usage
        return (
            self._shape(status)
            | verdicts_of(reply)
            | {
                "output": [item.shape(status) for item in self._items.values()],
                "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
                "usage": {
                    "input_tokens": usage.prompt_tokens,
                    "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
                    "output_tokens": usage.completion_tokens,
                    "output_tokens_details": {
                        "reasoning_tokens": self._count(reply.reasoning, usage.completion_tokens)
                    },
                    "total_tokens": usage.prompt_tokens + usage.completion_tokens,
                },
                "timings": asdict(reply.timings),
            }
        )

    def _count(self, text: str, most: int) -> int:
        return min(most, len(self._engine.tokenize(text, bos=False))) if text else 0

    def _shape(self, status: str) -> Json:
        echoed = {
            "instructions",
            "previous_response_id",
            "max_output_tokens",
            "metadata",
            "tool_choice",
            "tools",
        }
        return self._request.model_dump(include=echoed) | {
            "id": self._id,
            "object": "response",
            "created_at": self._created_at,
            "model": self._engine.name,
            "status": status,
            "parallel_tool_calls": self._request.parallel_tool_calls is not False,
            "output": [],
            "error": None,
        }


def _status(reply: Reply) -> str:
    return "incomplete" if reply.finish_reason == "length" else "completed"
