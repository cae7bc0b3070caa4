"""Bearer authentication. It sits in front of the router, so that a new route is guarded by default."""

from typing import Annotated, cast

from fastapi import Depends, Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from reame.errors import RequestError
from reame.protocol.failures import Failure
from reame.server.errors import error_response
from reame.server.keys import Caller, Keys
from reame.server.request_log import log_fields_of

OPEN_PATHS = ("/", "/health")
_CALLER = "reame.caller"

_UNAUTHORIZED = Failure(
    401,
    "The API key is missing or wrong. Send it in the header 'Authorization: Bearer KEY'.",
    code="invalid_api_key",
)


def caller_of(scope: Scope) -> Caller:
    """Who sent a request. One for a path that needs no key has no caller."""
    return cast(Caller, scope[_CALLER])


async def _tenant(request: Request) -> str:
    return caller_of(request.scope).tenant


Tenant = Annotated[str, Depends(_tenant)]
"""A route's parameter of this type gets the caller's tenant."""


def require_admin(scope: Scope, what: str, param: str | None = None) -> None:
    if not caller_of(scope).admin:
        raise RequestError(f"{what} needs an admin key.", param, "admin_only")


class BearerAuth:
    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_open(scope):
            await self._app(scope, receive, send)
        elif caller := self._keys.caller(_key_in(Headers(scope=scope))):
            scope[_CALLER] = caller
            log_fields_of(scope)["tenant"] = caller.tenant
            await self._app(scope, receive, send)
        else:
            await error_response(_UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})(scope, receive, send)


def is_open(scope: Scope) -> bool:
    return scope.get("method") in ("GET", "HEAD") and scope["path"] in OPEN_PATHS


def _key_in(headers: Headers) -> str:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""
