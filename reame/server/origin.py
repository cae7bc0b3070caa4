"""Keeps other sites' pages out. A browser sends their POSTs to a local server without asking it first."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from reame.server.failures import Failure

_FORBIDDEN = Failure(403, "Pages of another origin may not call this server.", code="foreign_origin")


class SameOriginOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        foreign = scope["type"] == "http" and _is_foreign(Headers(scope=scope))
        await (_FORBIDDEN.response() if foreign else self._app)(scope, receive, send)


def _is_foreign(headers: Headers) -> bool:
    try:
        return "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")
    except ValueError:
        return True
