"""The connection to the store, and whether a request should wait for it."""

import logging
import re
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from typing import Any, BinaryIO, TypeVar
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from reame.errors import ConfigError
from reame.host.threads import own_thread
from reame.memory.fleet.keyspace import Keyspace

log = logging.getLogger("reame")

Result = TypeVar("Result")

FAILURES = (redis.RedisError, OSError, futures.TimeoutError)
PATIENCE_SECONDS = 0.5
"""What a request may lose to a store that has stopped answering, once."""
# For the background, which may be sending a block of many megabytes.
_SOCKET_SECONDS = 5
_LONGEST_REST_SECONDS = 300
_BULK_HEADER = re.compile(rb"\$(\d{1,9})\r\n")
_LONGEST_HEADER = 1024
_PAGE = 500


def reason_of(error: Exception) -> str:
    """A pipeline's error starts by quoting its command, and so someone's entry."""
    return str(error).rpartition("caused error: ")[2].rstrip(".") or "it is too slow"


def _read_value(replies: BinaryIO) -> bytes | None:
    """One bulk string of RESP 2."""
    header = replies.readline(_LONGEST_HEADER)
    if header == b"$-1\r\n":
        return None
    if not (size := _BULK_HEADER.fullmatch(header)):
        raise redis.ResponseError(
            header.decode(errors="replace").strip("-\r\n") or "it closed the connection"
        )
    value = replies.read(int(size[1]))
    if replies.read(2) != b"\r\n":
        raise redis.ConnectionError("its answer broke off")
    return value


class Connection:
    def __init__(self, url: str, secret: str) -> None:
        parts = urlsplit(url)
        self.place = f"{parts.netloc.rpartition('@')[2]}{parts.path}"
        """Without the password."""
        self.entries = Keyspace(secret)
        self.is_up = False
        self._has_warned = False
        self._rest_seconds = self._rests_until = 0.0
        try:
            self.client: Any = redis.Redis.from_url(
                url,
                socket_timeout=_SOCKET_SECONDS,
                socket_connect_timeout=_SOCKET_SECONDS,
                retry=Retry(NoBackoff(), 0),
                protocol=2,
            )
            pool = self.client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # Or a wrong option would show on first use.
        except (ValueError, TypeError, redis.RedisError) as error:
            raise ConfigError(f"ARCA's address has a wrong option: {error}") from None

    def ask(self, question: Callable[[], Result], patience: float = PATIENCE_SECONDS) -> Result | None:
        """For a request. A socket's time-out would not do: it limits each read, and no name's look-up."""
        if not self.is_up:
            return None
        answer: futures.Future[Result] = futures.Future()

        def run() -> None:
            try:
                answer.set_result(question())
            except Exception as error:
                answer.set_exception(error)

        own_thread("reame-arca-read", run).start()
        try:
            result = answer.result(patience)
        except FAILURES as error:
            self.went_down(error, rests=True)
            return None
        self._rest_seconds = 0
        return result

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._rests_until

    def get_each(self, names: Sequence[str], ahead: int) -> Generator[bytes | None, None, None]:
        """Yields each value as it comes, while the next `ahead` are on their way.

        It reads the socket itself, because the client's parser would copy each block three times.
        """
        pool, left = self.client.connection_pool, len(names)
        connection = pool.get_connection()
        try:
            connection.send_packed_command(connection.pack_commands(("GET", name) for name in names[:ahead]))
            with connection._sock.makefile("rb") as replies:  # noqa: SLF001
                for following in [*names[ahead:], *(None for _ in names[:ahead])]:
                    if following:
                        connection.send_command("GET", following)
                    value, left = _read_value(replies), left - 1
                    yield value
        finally:
            if left:  # Its next user would get our answers.
                connection.disconnect()
            pool.release(connection)

    def read_log(self, name: str, after: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The ids and the entries of a stream, from the one after `after`."""
        return ((place, fields.get(b"entry", b"")) for place, fields in self.read_fields(name, after))

    def read_fields(self, name: str, after: bytes) -> Iterator[tuple[bytes, dict[bytes, bytes]]]:
        while page := self.client.xrange(name, b"(" + after, count=_PAGE):
            yield from page
            after = page[-1][0]

    def came_up(self) -> None:
        if self.is_resting:  # A request has failed since it was last checked.
            return
        if self._has_warned:
            log.warning("ARCA at %s is back.", self.place)
        self.is_up, self._has_warned = True, False

    def went_down(self, error: Exception, *, rests: bool = False) -> None:
        """It `rests`, longer each time, after a failure that a ping would not show."""
        if rests and not self.is_resting:
            self._rest_seconds = min(2 * self._rest_seconds or 1, _LONGEST_REST_SECONDS)
            self._rests_until = time.monotonic() + self._rest_seconds
        self.is_up = False
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "ARCA at %s is out of use (%s). Requests go on without it.", self.place, reason_of(error)
            )
