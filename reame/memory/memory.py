"""All that one running model remembers, and the thread that keeps it in order."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reame.memory.block_cache import BlockCache
from reame.memory.erasures import Erasure, ErasureLog
from reame.memory.origin import Identity, Scope
from reame.memory.preload import Outdated, preload
from reame.memory.replies import StoredReply
from reame.memory.saved_sessions import SavedSessions
from reame.memory.session_table import SessionTable
from reame.memory.store import Store
from reame.memory.tiers import Tiers
from reame.memory.tries import Tries

log = logging.getLogger("reame")

_TICK_SECONDS = 0.5
_SWEEPS_PER_RETENTION = 20
_LONGEST_SWEEP_INTERVAL = 3600


@dataclass(frozen=True, kw_only=True)
class Policy:
    ram_bytes: int
    private: bool = False
    retain_seconds: float | None = None
    threads: int = 1


def open_disk(directory: Path, budget: int) -> Store | None:
    """None, after a warning, when the directory cannot be used."""
    try:
        store = Store(directory, budget)
        with suppress(OSError):  # A damaged index fails once, and is then made anew.
            store.size()
        store.size()
    except OSError as error:
        log.warning("Cannot use the cache in %s (%s). Nothing will be kept on disk.", directory, error)
        return None
    return store


class Memory:
    def __init__(self, identity: Identity, disk: Store | None, home: Path, policy: Policy) -> None:
        self.identity = identity
        self.tiers = Tiers(Store(None, policy.ram_bytes), disk, private=policy.private)
        self.blocks = BlockCache(identity, self.tiers, policy.threads)
        self.tries = Tries(self.tiers)
        self.sessions = SessionTable(SavedSessions(home))
        self.on_erasure: list[Callable[[Erasure], object]] = [self.sessions.erase]
        """Called for each erasure and expiry, for what others keep in RAM."""
        self._policy = policy
        self._erasures = ErasureLog(home)
        self._erasing = threading.Lock()
        self._offset = self._erasures.size()
        self._next_sweep = 0.0
        self._closed = threading.Event()
        self._janitor: threading.Thread | None = None
        if disk:
            self._catch_up(disk)
        self.tiers.soon(Store.trim)

    def start(self, recompute: Callable[[Outdated], None]) -> None:
        """Begins the work in the background. `recompute` is given hot prefixes whose KV is outdated."""
        self._expire()
        self._janitor = threading.Thread(
            target=self._keep_order, args=[recompute], name="reame-janitor", daemon=True
        )
        self._janitor.start()

    def stored_reply(self, key: bytes) -> StoredReply | None:
        for store in self.tiers.stores:
            with suppress(OSError):
                if reply := store.replies.get(key):
                    return reply
        return None

    def obey_erasures(self) -> None:
        """Applies what any process has asked to be erased. Costs one `stat` when there is nothing."""
        with self._erasing:
            erasures, offset = self._erasures.read_from(self._offset)
            for erasure in erasures:
                self._erase(erasure)
            if offset != self._offset:
                self._offset = offset
                self.tiers.soon(lambda disk: self._note_applied(disk, offset))

    def sizes(self) -> tuple[int, int]:
        """The bytes held in RAM and on disk."""
        on_disk = 0
        with suppress(OSError):
            on_disk = self.tiers.disk.size() if self.tiers.disk else 0
        return self.tiers.ram.size(), on_disk

    def stop_upkeep(self) -> None:
        self._closed.set()
        if self._janitor:
            self._janitor.join()

    def close(self) -> None:
        self.obey_erasures()
        self.blocks.close()
        self.tiers.close()

    def _catch_up(self, disk: Store) -> None:
        """Goes back to the first erasure that this cache has not seen through."""
        with suppress(OSError):
            applied = disk.recall("erasures", str(self._erasures.path))
            if isinstance(applied, int):
                for erasure in self._erasures.read_from(applied)[0]:
                    disk.erase(erasure.scope)
            if applied != self._offset:
                self._note_applied(disk, self._offset)

    def _note_applied(self, disk: Store, offset: int) -> None:
        if not self.tiers.writer.resting:  # Otherwise the erasure may have failed, and is tried again.
            disk.note("erasures", str(self._erasures.path), offset)

    def _erase(self, erasure: Erasure) -> None:
        self.tiers.erase(erasure.scope)
        self.tries.reset()
        for listener in self.on_erasure:
            listener(erasure)

    def _expire(self) -> None:
        retain, now = self._policy.retain_seconds, time.time()
        if retain is not None and now >= self._next_sweep:
            self._next_sweep = now + min(retain / _SWEEPS_PER_RETENTION, _LONGEST_SWEEP_INTERVAL)
            with self._erasing:
                self._erase(Erasure(Scope(unused_since=now - retain), now))

    def _keep_order(self, recompute: Callable[[Outdated], None]) -> None:
        disk = self.tiers.disk
        steps: Iterator[Outdated | None] = preload(self.identity, self.tiers, disk) if disk else iter(())
        while not self._closed.wait(_TICK_SECONDS):
            try:
                self.obey_erasures()
                self._expire()
                while not self.tiers.writer.model_busy and not self._closed.is_set():
                    with self._erasing:  # Or a block could be read before an erasure, and kept after it.
                        step = next(steps, False)
                    if step is False:
                        break
                    if isinstance(step, Outdated):
                        recompute(step)
            except OSError as error:
                self.tiers.writer.warn(error)
            except Exception:
                log.exception("The cache's upkeep failed.")
