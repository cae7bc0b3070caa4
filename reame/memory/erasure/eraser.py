"""Carries out, in a running process, what any process has asked to be erased."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from reame.memory.erasure.log import Erasure, ErasureLog
from reame.memory.erasure.registry import UserData
from reame.memory.ownership import digest
from reame.memory.tiers import Tiers
from reame.memory.writer import Operation


class Eraser:
    """RAM is erased at once. The disk is owed an erasure until the writer has seen it through."""

    def __init__(self, log: ErasureLog, tiers: Tiers, user_data: Sequence[UserData]) -> None:
        self.listeners: list[Callable[[Erasure], object]] = []
        """Called for each erasure and expiry, for what others keep in RAM."""
        self.lock = threading.RLock()
        """Holds erasures off. It is taken before any other lock."""
        self._log = log
        self._note = f"erasures {digest(bytes(log.path)).hex()}"  # Several homes may share a cache.
        self._tiers = tiers
        self._user_data = user_data
        self._offset = log.size()
        self._owed: deque[Erasure] = deque()
        self._caught_up = False
        for _ in range(2):  # A damaged index fails once, and is then made anew.
            with suppress(OSError):
                self._settle()
                break

    @property
    def settled(self) -> bool:
        return self._caught_up and not self._owed

    def obey(self) -> None:
        """Applies what is new in the log. When nothing is, it costs one `stat` and waits for nobody."""
        if self._log.size() == self._offset:
            return
        with self.lock:
            erasures, offset = self._log.read_from(self._offset)
            for erasure in erasures:
                self.erase(erasure)
            if offset != self._offset:
                self._offset = offset
                self.settle_soon()

    def erase(self, erasure: Erasure) -> None:
        with self.lock:
            self._tiers.erase(erasure.scope)
            if erasure.scope.unused_since is None:
                self._owed.append(erasure)
                self.settle_soon()
            else:  # An expiry that fails is made good by the next.
                self._tiers.soon(lambda disk: disk.erase(erasure.scope))
            for listener in self.listeners:
                listener(erasure)

    def settle_soon(self) -> None:
        self._tiers.writer.submit(Operation(self._settle), hurry=True)

    def _settle(self) -> None:
        disk, offset = self._tiers.disk, self._offset
        try:
            applied = disk.recall(self._note, "") if disk else None
            if not self._caught_up and isinstance(applied, int):  # Those made while this cache lay unused.
                self._owed.extend(self._log.read_from(applied)[0])
            self._caught_up = True
            while self._owed:
                for data in self._user_data:
                    data.catch_up(self._owed[0])
                if disk:
                    disk.erase(self._owed[0].scope)
                self._owed.popleft()
        except OSError:
            self._tiers.disk_barred = not self.settled
            raise
        self._tiers.disk_barred = False
        if disk and applied != offset:
            disk.note(self._note, "", offset)
