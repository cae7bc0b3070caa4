"""The listening socket. It is opened before the model loads, so that a port in use is reported at once."""

import errno
import ipaddress
import socket
from typing import Any

from reame.config import Settings
from reame.errors import ConfigError
from reame.server.keys import Keys


def listen(settings: Settings) -> socket.socket:
    keys = Keys(settings)  # A fault in the key file is reported at once too.
    try:
        family, address = _resolve(settings.host, settings.port)
        if settings.auth and not keys.required:
            refuse_if_exposed(address[0])
        return _bind(family, address)
    except UnicodeError as error:
        raise ConfigError(f"Cannot serve on {settings.host}: it is not a host name.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {settings.port} on {settings.host} is already in use. Choose another with --port"
        else:
            problem = f"Cannot serve on {settings.host}, port {settings.port}: {error.strerror}"
        raise ConfigError(f"{problem}.") from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def refuse_if_exposed(address: str) -> None:
    if not ipaddress.ip_address(address).is_loopback:
        raise ConfigError(
            f"Without a key, anyone who can reach {address} could use the model, fill the disk and erase the "
            "cache. Set REAME_API_KEY or --key-file. If something else keeps strangers out, add --no-auth."
        )


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    # IPv4 first: a client that is told "localhost" tries both families, but one told 127.0.0.1 does not.
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    return family, address


def _bind(family: socket.AddressFamily, address: tuple[Any, ...]) -> socket.socket:
    # asyncio turns off Nagle's algorithm only on sockets that name their protocol. With it on, a small write
    # can wait 40 ms for the client's delayed acknowledgement.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()  # Until it listens, another process may bind the same port.
    except OSError:
        listener.close()
        raise
    return listener
