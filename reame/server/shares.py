"""Gives each tenant a share of the server's connections and memory, from a request's first byte."""

import asyncio
from collections import Counter

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reame.protocol.failures import Failure, QueueFull
from reame.server.auth import caller_of, is_open
from reame.server.errors import error_response

BODY_SECONDS = 30.0
"""The longest pause within a body."""
_SPARE_REQUESTS = 128
"""Beyond `max_queue`, for those that take no place in the queue."""
_BODY_BYTES = 128 << 20
_UPLOAD_BYTES = 400 << 20  # They wait on disk.
_OBJECT_BYTES = 1024  # What a JSON object takes once it is parsed, however short it was.


class TenantShares:
    """Its state belongs to the event loop's thread."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests = Counter[str]()
        self._bodies = Counter[str]()
        self._uploads = Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or is_open(scope):
            return await self._app(scope, receive, send)
        caller = caller_of(scope)
        if self._requests[caller.tenant] >= (most := caller.max_queue + _SPARE_REQUESTS):
            full = QueueFull(f"{most} of your requests are open already. Try again shortly.")
            return await error_response(Failure.of(full), {"Connection": "close"})(scope, receive, send)
        is_upload = scope["path"] == "/v1/files"
        body = _Body(receive, self._uploads if is_upload else self._bodies, caller.tenant, is_upload)
        self._requests[caller.tenant] += 1
        try:
            await self._app(scope, body.receive, send)
        finally:
            self._requests[caller.tenant] -= 1
            body.release()


class _Body:
    """It is charged as it comes, and until its request has ended."""

    def __init__(self, receive: Receive, held: Counter[str], tenant: str, is_upload: bool) -> None:
        self._receive = receive
        self._held = held
        self._tenant = tenant
        self._is_upload = is_upload
        self._size = 0
        self._has_ended = False

    async def receive(self) -> Message:
        if self._has_ended:
            return await self._receive()
        try:
            message = await asyncio.wait_for(self._receive(), BODY_SECONDS)
        except asyncio.TimeoutError:
            problem = f"No more of the body came for {BODY_SECONDS:.0f} seconds."
            raise HTTPException(408, problem, {"Connection": "close"}) from None
        self._has_ended = not message.get("more_body")
        if piece := message.get("body"):
            self._charge(piece)
        return message

    def release(self) -> None:
        self._held[self._tenant] -= self._size

    def _charge(self, piece: bytes) -> None:
        """Only the others count against it, so that any request passes once it is alone."""
        most = _UPLOAD_BYTES if self._is_upload else _BODY_BYTES
        if self._held[self._tenant] - self._size >= most:
            raise QueueFull(
                f"The bodies of your open requests fill their {most >> 20} MiB. Try again shortly."
            )
        # A brace before a backslash is inside a string.
        objects = 0 if self._is_upload else piece.count(b"{") - piece.count(b"{\\")
        size = len(piece) + _OBJECT_BYTES * objects
        self._size += size
        self._held[self._tenant] += size
