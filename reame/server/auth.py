"""Bearer authentication. It sits in front of the router, so that a new route is guarded by default."""

import hashlib
import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from reame.server.failures import Failure

_OPEN_PATHS = frozenset({"/health"})

_UNAUTHORIZED = Failure(
    401,
    "The API key is missing or wrong. Send it in the header 'Authorization: Bearer KEY'.",
    code="invalid_api_key",
)


class BearerAuth:
    def __init__(self, app: ASGIApp, api_key: str) -> None:
        self._app = app
        self._digest = _digest(api_key)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _OPEN_PATHS or self._has_key(Headers(scope=scope)):
            await self._app(scope, receive, send)
        else:
            await _UNAUTHORIZED.response({"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _has_key(self, headers: Headers) -> bool:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(_digest(key.strip()), self._digest)


def _digest(key: str) -> bytes:
    """Digests are all of one length, so that comparing them does not reveal the key's."""
    return hashlib.sha256(key.encode()).digest()
