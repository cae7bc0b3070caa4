"""The fleet's store as a tier of the cache: background writes, and a thread that polls the store."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from redis import ResponseError

from reame.host.threads import own_thread
from reame.memory.fleet.blocks import SharedBlocks
from reame.memory.fleet.connection import FAILURES, PATIENCE_SECONDS, Connection, reason_of
from reame.memory.fleet.costs import Costs
from reame.memory.fleet.relay import Relay
from reame.memory.fleet.texts import SharedTexts
from reame.memory.ownership import Origin, Scope
from reame.memory.writer import Operation, Writer

log = logging.getLogger("reame")

# Under `volatile-lru` only what expires is evicted, so everything does but the log of erasures.
_LIFETIME_SECONDS = 30 * 86400
_QUEUE_BYTES = 256 << 20
_TICK_SECONDS = 0.5
_FIRST_CONTACT_SECONDS = 1
_PROBE_BYTES, _PROBE_SECONDS = 1 << 20, 60
_REST_SECONDS = 30
_CLOSING_SECONDS = 10
# Far more than a node writes while news of an erasure is on its way to it.
_RECENT_WRITES = 4096

Followers = Callable[[], Iterable[Callable[[], object]]]


class FleetTier:
    def __init__(self, link: Connection, relay: Relay, *, token_seconds: float, retain: float | None) -> None:
        lifetime = math.ceil(retain or _LIFETIME_SECONDS)
        self.link = link
        self.relay = relay
        self.costs = Costs(token_seconds)
        self.blocks = SharedBlocks(link, self.costs, lifetime)
        self.texts = SharedTexts(link, lifetime)
        self.writer = Writer(_QUEUE_BYTES)
        self._written: deque[Origin] = deque(maxlen=_RECENT_WRITES)
        self._unswept: set[Scope] = set()
        self._refused_at = self._probed_at = -math.inf
        self._give_up_at = math.inf
        self._contacted, self._closed = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, followers: Followers) -> None:
        """`followers` gives what is to read the archive's logs. A first request should find the store."""
        self._thread = own_thread("reame-arca", self._keep_in_touch, followers)
        self._thread.start()
        self._contacted.wait(_FIRST_CONTACT_SECONDS)

    @property
    def takes_writes(self) -> bool:
        return self.link.is_up and self._refused_at + _REST_SECONDS < time.monotonic() < self._give_up_at

    def write(
        self, change: Callable[["FleetTier"], None], origin: Origin, size: int, key: bytes | None
    ) -> None:
        if self.takes_writes:
            self.writer.submit(Operation(lambda: self._write(change, origin), origin, size, key))

    def erase(self, scope: Scope) -> None:
        """Whoever first forgot the tag may have swept the store before our latest writes reached it."""

        def check() -> None:
            if any(map(scope.covers, self._written)):
                self._unswept.add(scope)

        self.writer.discard(scope)
        if scope.tag:
            self.writer.submit(Operation(check), hurry=True)

    def close(self) -> None:
        self._give_up_at = time.monotonic() + _CLOSING_SECONDS
        self.writer.close()
        self._closed.set()
        if self._thread:
            self._thread.join(_CLOSING_SECONDS if self.link.is_up else PATIENCE_SECONDS)
        if self.link.is_up:
            with suppress(*FAILURES):
                self._sweep_again()

    def _write(self, change: Callable[["FleetTier"], None], origin: Origin) -> None:
        if not self.takes_writes:
            return
        self._written.append(origin)
        try:
            change(self)
        except ResponseError as error:  # It is full, and may still be read.
            if self._refused_at == -math.inf:
                log.warning(
                    "ARCA at %s takes no more (%s), so less is shared.", self.link.place, reason_of(error)
                )
            self._refused_at = time.monotonic()
        except FAILURES as error:
            self.link.went_down(error)

    def _keep_in_touch(self, followers: Followers) -> None:
        while not self._closed.is_set():
            try:
                if not self.link.is_resting:
                    # Taken first: a trie made later may follow an erasure that the store has yet to hear of.
                    self._access(list(followers()))
            except FAILURES as error:
                self.link.went_down(error, rests=isinstance(error, ResponseError))
            except Exception:
                log.exception("ARCA's maintenance failed.")
            self._contacted.set()
            self._closed.wait(_TICK_SECONDS)
        self.link.client.close()

    def _access(self, followers: Iterable[Callable[[], object]]) -> None:
        """Nothing is read before the erasures have been carried out."""
        self._measure()
        self.relay.catch_up()
        self._sweep_again()
        self.link.came_up()
        self._contacted.set()
        for follow in followers:
            if not self._closed.is_set():
                follow()

    def _sweep_again(self) -> None:
        self.relay.sweep(scopes := self._unswept.copy())
        self._unswept -= scopes

    def _measure(self) -> None:
        """A store that answers too slowly for a request is not back."""
        start = time.monotonic()
        self.link.client.ping()
        self.costs.pinged(seconds := time.monotonic() - start)
        if seconds > PATIENCE_SECONDS / 2:
            raise TimeoutError
        if start - self._probed_at > _PROBE_SECONDS:  # Else one slow read could rule out all later ones.
            start = time.monotonic()
            self.link.client.echo(bytes(_PROBE_BYTES))
            self.costs.moved(2 * _PROBE_BYTES, time.monotonic() - start)
            self._probed_at = start
