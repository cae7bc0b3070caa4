"""Where another server is."""

import http.client
from typing import NamedTuple
from urllib.parse import urlsplit

from reame.errors import ConfigError

_CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}
_CONNECT_SECONDS = 10


class Address(NamedTuple):
    kind: type[http.client.HTTPConnection]
    host: str
    port: int
    path: str

    @staticmethod
    def parse(url: str, flag: str) -> "Address":
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            kind = _CONNECTIONS[parts.scheme]
            host, port = parts.hostname or "", parts.port or kind.default_port
            if not host or parts.username or parts.query or " " in url or not parts.path.isascii():
                raise ValueError
            host.encode("idna")
        except (ValueError, KeyError):
            raise ConfigError(f"{flag} must be an address such as http://127.0.0.1:8080.") from None
        return Address(kind, host, port, parts.path.rstrip("/"))

    def connect(self) -> http.client.HTTPConnection:
        """It follows no redirect and uses no proxy, so rows and keys go to this address alone."""
        return self.kind(self.host, self.port, timeout=_CONNECT_SECONDS)
