"""Server-sent events."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from starlette.types import Send

from reame.protocol.exchange import Events
from reame.protocol.replies import ReplyObject

# Some clients give up on a stream that has been silent for a while (LangChain after 120 s, nginx after 60),
# and a request can spend longer than that in the queue or in prefill.
HEARTBEAT_SECONDS = 10.0

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Or nginx holds the stream back until its buffer fills.
]


class EventStream:
    def __init__(self, send: Send) -> None:
        self._send = send

    async def open(self, *events: ReplyObject) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await self.write(*events)

    async def write(self, *events: ReplyObject) -> None:
        await self.send(encode(events))

    async def send(self, encoded: bytes) -> None:
        await self._send({"type": "http.response.body", "body": encoded, "more_body": True})

    async def close(self, *events: ReplyObject) -> None:
        await self._send({"type": "http.response.body", "body": encode(events) + b"data: [DONE]\n\n"})

    @contextmanager
    def heartbeat(self, events: Callable[[], Events]) -> Iterator[None]:
        async def beat() -> None:
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                await self.write(*events())

        task = asyncio.create_task(beat())
        try:
            yield
        finally:
            task.cancel()


def encode(events: Events) -> bytes:
    return "".join(map(_encode_one, events)).encode()


def _encode_one(event: ReplyObject) -> str:
    name = f"event: {event.event_name}\n" if event.event_name else ""
    # ASCII only: clients that split lines as Python does would break an event at U+2028 or U+0085.
    return f"{name}data: {event.model_dump_json(ensure_ascii=True)}\n\n"
