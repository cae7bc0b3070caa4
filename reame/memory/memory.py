"""All that one running model remembers, and the thread that keeps it in order."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reame.host.threads import own_thread
from reame.memory.cache import Cache
from reame.memory.erasure.eraser import Eraser
from reame.memory.erasure.log import Erasure
from reame.memory.kv.block_cache import BlockCache
from reame.memory.kv.preload import Outdated, preload
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Identity, Scope
from reame.memory.text.replies import StoredReply
from reame.memory.text.tries import Tries
from reame.memory.tiers import CacheAccess, Tiers

if TYPE_CHECKING:
    from reame.memory.fleet.tier import FleetTier

log = logging.getLogger("reame")

_TICK_SECONDS = 0.5
# The least that an answer costs, in tokens of prefill: a few passes.
_REPLY_TOKENS = 32
_SWEEPS_PER_RETENTION = 20
_LONGEST_SWEEP_INTERVAL = 3600


@dataclass(frozen=True, kw_only=True)
class Policy:
    ram_bytes: int
    private: bool = False
    retain_seconds: float | None = None
    threads: int = 1


class Memory:
    def __init__(
        self,
        identity: Identity,
        disk: Cache | None,
        shared: "FleetTier | None",
        maintenance: Maintenance,
        policy: Policy,
    ) -> None:
        self.identity = identity
        self.tiers = Tiers(Cache(None, policy.ram_bytes), disk, shared, private=policy.private)
        self.blocks = BlockCache(identity, self.tiers, policy.threads)
        self.tries = Tries(self.tiers, policy.ram_bytes)
        self._user_data = list(maintenance.user_data().values())
        self.eraser = Eraser(maintenance.erasures, self.tiers, self._user_data)
        self.eraser.listeners.append(lambda _: self.tries.reset())
        self._policy = policy
        self._next_sweep = 0.0
        self._closed = threading.Event()
        self._janitor: threading.Thread | None = None
        self.tiers.soon(Cache.tidy)

    def start(self, recompute: Callable[[Outdated], None]) -> None:
        """Begins the work in the background. `recompute` is given hot prefixes whose KV is outdated."""
        self._expire()
        self._janitor = own_thread("reame-janitor", self._keep_order, recompute)
        self._janitor.start()
        if self.tiers.shared:
            self.tiers.shared.start(self.tries.followers)

    def stored_reply(self, key: bytes, *, ram_only: bool = False) -> StoredReply | None:
        for store in [self.tiers.ram] if ram_only else self.tiers.readable():
            with suppress(OSError):
                if reply := store.replies.get(key):
                    return reply
        return None

    def find_reply(self, key: bytes, access: CacheAccess) -> StoredReply | None:
        """Here, or else in the fleet, from where it is copied."""
        reply, shared = self.stored_reply(key), self.tiers.shared
        if reply or not shared or not shared.costs.is_worth(_REPLY_TOKENS):
            return reply
        if found := shared.texts.reply(access.origin, key):
            self.tiers.remember(access, lambda store: store.replies.put(key, found, access.origin))
        return found

    def obey_erasures(self) -> None:
        self.eraser.obey()

    def sizes(self) -> tuple[int, int]:
        """The bytes held in RAM and on disk."""
        on_disk = 0
        with suppress(OSError):
            on_disk = self.tiers.disk.size() if self.tiers.disk else 0
        return self.tiers.ram.size(), on_disk

    def stop_janitor(self) -> None:
        self._closed.set()
        if self._janitor:
            self._janitor.join()

    def close(self) -> None:
        self.obey_erasures()
        self.blocks.close()
        self.tiers.close()
        self.eraser.listeners.clear()  # They close a cycle, which would keep the model until a collection.

    def _expire(self) -> None:
        retain, now = self._policy.retain_seconds, time.time()
        if retain is not None and now >= self._next_sweep:
            self._next_sweep = now + min(retain / _SWEEPS_PER_RETENTION, _LONGEST_SWEEP_INTERVAL)
            self.eraser.erase(Erasure(Scope(unused_since=now - retain), now))
            for data in self._user_data:
                data.expire(now - retain)

    def _keep_order(self, recompute: Callable[[Outdated], None]) -> None:
        disk, writer = self.tiers.disk, self.tiers.writer
        steps: Iterator[Outdated | None] = preload(self.identity, self.tiers, disk) if disk else iter(())
        writer.flush()  # What has expired must not be preloaded.
        while not self._closed.is_set():
            try:
                self.obey_erasures()
                self._expire()
                self.tries.follow_log()
                if not self.eraser.settled and not writer.resting:
                    self.eraser.settle_soon()
                while not writer.model_busy and not self._closed.is_set() and self._take(steps, recompute):
                    pass
            except OSError as error:
                writer.warn(error)
            except Exception:
                log.exception("The cache's maintenance failed.")
            self._closed.wait(_TICK_SECONDS)

    def _take(self, steps: Iterator[Outdated | None], recompute: Callable[[Outdated], None]) -> bool:
        """Takes a step of the preload. False when there is none to take now."""
        with self.eraser.lock:  # Or text could be read before an erasure, and kept after it.
            step = self.eraser.settled and next(steps, False)
            if isinstance(step, Outdated):
                recompute(step)
        return step is not False
