"""The listening socket. It is opened before the model loads, so that a port in use is reported at once."""

import errno
import ipaddress
import logging
import socket

from reame.config import Settings
from reame.errors import ConfigError
from reame.server.keys import Keys

log = logging.getLogger("reame")


def listen(settings: Settings) -> socket.socket:
    keys = Keys(settings)  # A fault in the key file is reported at once too.
    try:
        listener = _bind(settings.host, settings.port)
    except UnicodeError as error:
        raise ConfigError(f"Cannot serve on {settings.host}: it is not a host name.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {settings.port} on {settings.host} is already in use. Choose another with --port"
        else:
            problem = f"Cannot serve on {settings.host}, port {settings.port}: {error.strerror}"
        raise ConfigError(f"{problem}.") from error
    warn_if_exposed(listener.getsockname()[0], guarded=keys.required)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def warn_if_exposed(address: str, *, guarded: bool) -> None:
    if not guarded and not ipaddress.ip_address(address).is_loopback:
        log.warning(
            "WARNING: Serving on %s without an API key. ANYONE who can reach this machine can use the model, "
            "fill the disk and erase the cache. Set REAME_API_KEY or --key-file.",
            address,
        )


def _bind(host: str, port: int) -> socket.socket:
    # IPv4 first: a client that is told "localhost" tries both families, but one told 127.0.0.1 does not.
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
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
