"""One line for each request. It holds nothing that the client wrote: not even the path, only its route."""

import ipaddress
import logging
import time
from typing import cast

from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger("reame.requests")

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
# Machines ask for these every few seconds, which would bury the lines that matter.
_POLLED = frozenset({"/health", "/metrics", "/v1/activity", "/v1/tasks"})


def log_fields_of(scope: Scope) -> dict[str, object]:
    """What the request's line will say of it."""
    return cast(dict[str, object], scope.setdefault("reame.log_fields", {}))


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, fields, status = time.monotonic(), log_fields_of(scope), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            route = getattr(scope.get("route"), "path", "-")
            method = scope["method"] if scope.get("method") in _METHODS else "-"
            details = {"from": _client(scope), **fields, "ms": round(1000 * (time.monotonic() - started))}
            words = " ".join(f"{name}={value}" for name, value in details.items())
            level = logging.DEBUG if status == 200 and method != "POST" and route in _POLLED else logging.INFO
            log.log(level, "%s %s %d %s", method, route, status, words)


def _client(scope: Scope) -> str:
    """A proxy on this machine passes the address on in a header, so it may be any text."""
    try:
        return str(ipaddress.ip_address(scope["client"][0].partition("%")[0]))
    except (KeyError, TypeError, ValueError):
        return "-"
