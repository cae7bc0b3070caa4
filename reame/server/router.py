"""A router that reads bodies as OpenAI's clients need, where FastAPI's own way would refuse or reword them.

A route is declared as in any FastAPI application: its body is a `WireObject`, and it returns a `ReplyObject`.
"""

import inspect
from collections.abc import AsyncGenerator, Callable, Coroutine
from functools import partial
from typing import Any, cast

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from reame.protocol.wire import MOST_BODY_BYTES, WireObject, parse
from reame.server.auth import is_open
from reame.server.service import Service

# The event loop parses so much in a few milliseconds at worst.
_SMALL_BODY_BYTES = 4096


def new_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=_Route)


async def stream_body(request: Request, most_bytes: int) -> AsyncGenerator[bytes, None]:
    size = 0
    async for piece in request.stream():
        if (size := size + len(piece)) > most_bytes:
            raise HTTPException(413, f"The request body is over the limit of {most_bytes >> 20} MiB.")
        yield piece


async def _read_body(request: Request) -> bytes:
    return b"".join([piece async for piece in stream_body(request, MOST_BODY_BYTES)])


async def _parse(request: Request, data: bytes, body_type: type[WireObject]) -> WireObject:
    if len(data) <= _SMALL_BODY_BYTES:
        return parse(data, body_type)
    service: Service = request.app.state.service
    return await service.build(request.scope, partial(parse, data, body_type))


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        blocks = not inspect.iscoroutinefunction(self.endpoint)
        reads_own_body = "requestBody" in (self.openapi_extra or {})

        async def read_and_handle(request: Request) -> Response:
            if self.body_field:
                body_type = cast(type[WireObject], self.body_field.field_info.annotation)
                data = await _read_body(request)
                request = _ParsedRequest(request, data, await _parse(request, data, body_type))
            elif request.method == "POST" and not reads_own_body:
                # No body or an empty object, so that nothing a client asks for is dropped in silence.
                await _parse(request, (await _read_body(request)).strip() or b"{}", WireObject)
            if not blocks or is_open(request.scope):
                return await handle(request)
            service: Service = request.app.state.service
            async with service.shared_thread(request.scope):
                return await handle(request)

        return read_and_handle


class _ParsedRequest(Request):
    """Its body is JSON whatever the Content-Type said, since `curl -d` calls it a form."""

    def __init__(self, request: Request, data: bytes, parsed: WireObject) -> None:
        super().__init__(request.scope, request.receive)
        self._data = data
        self._parsed = parsed

    @property
    def headers(self) -> Headers:
        headers = super().headers.mutablecopy()
        headers["content-type"] = "application/json"
        return headers

    async def body(self) -> bytes:
        return self._data

    async def json(self) -> WireObject:
        return self._parsed
