"""Refuses requests from other sites' web pages, by their Origin and Host headers.

A browser sends their POSTs to a local server without asking it first, which `Origin` gives away. A site can
also point its own name at 127.0.0.1 and so become the server's origin, which `Host` gives away.
"""

import ipaddress
import re

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from reame.config import Settings
from reame.protocol.failures import Failure
from reame.server.errors import error_response

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d*)?")

_FOREIGN_HOST = Failure(
    403,
    "The Host header is not a name of this server. "
    "To allow a name, add it to the setting allowed_hosts (--allowed-hosts).",
    code="foreign_host",
)
_FOREIGN_ORIGIN = Failure(
    403,
    "Pages of another origin may not call this server. "
    "To allow one, add it to the setting allowed_origins (--allowed-origins).",
    code="foreign_origin",
)


class KnownSitesOnly:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._names = {"localhost", settings.host.lower(), *(settings.allowed_hosts or ())}
        self._names_are_listed = settings.allowed_hosts is not None
        self._origins = settings.allowed_origins or ()
        self._app = _with_cors(app, self._origins) if self._origins else app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (error_response(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Failure | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # From a network, the server may go by names that it cannot know unless it is told.
        if (self._names_are_listed or not _came_by_network(scope)) and not self._is_own(host):
            return _FOREIGN_HOST
        allowed = (None, f"http://{host}", f"https://{host}", *self._origins)
        return None if origin in allowed or "*" in self._origins else _FOREIGN_ORIGIN

    def _is_own(self, host: str) -> bool:
        if "*" in self._names:
            return True
        if not (parts := _HOST.fullmatch(host)):
            return False
        name = parts["address"] or parts["name"]
        return name in self._names or name.endswith(".localhost") or _address(name) is not None


def _with_cors(app: ASGIApp, origins: tuple[str, ...]) -> ASGIApp:
    return CORSMiddleware(
        app, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=["Retry-After"]
    )


def _came_by_network(scope: Scope) -> bool:
    own = _address(scope["server"][0]) if scope.get("server") else None
    return own is not None and not own.is_loopback


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text.removeprefix("::ffff:"))  # IPv4, as an IPv6 socket shows it.
    except ValueError:
        return None
