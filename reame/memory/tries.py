"""Keeps the archive's drafting tries in step with its log."""

import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from reame._native import ArchiveSource
from reame.memory.archive import Passage
from reame.memory.origin import Origin
from reame.memory.tiers import Tiers, Visit
from reame.memory.writer import Task

# A trie grows with the RAM cache: a million tokens at the default size, which take a fraction of that.
_RAM_BYTES_A_TOKEN = 256
_FEWEST_TOKENS = 100_000
_MOST_TRIES = 16
# The end of a prompt is the context from which an answer's opening is drafted.
_PROMPT_TAIL = 16


@dataclass
class _Trie:
    source: ArchiveSource
    read_until: float | None = None
    """The time up to which it has the disk's log. None while it is being filled."""
    own: set[bytes] = field(default_factory=set)
    """The keys of what it has already, and will meet again in the log."""


class Tries:
    """One trie for each tenant and salt that has been active lately."""

    def __init__(self, tiers: Tiers, ram_bytes: int) -> None:
        self._tiers = tiers
        self._tokens = max(_FEWEST_TOKENS, ram_bytes // _RAM_BYTES_A_TOKEN)
        self._tries: OrderedDict[bytes, _Trie] = OrderedDict()
        self._lock = threading.Lock()

    def source(self, origin: Origin) -> ArchiveSource:
        """Returns at once. A new trie is filled from the log in the background."""
        return self._trie(origin.archive).source

    def add(self, visit: Visit, prompt: Sequence[int], generated: Sequence[int]) -> None:
        origin, passage = visit.origin, Passage(prompt[-_PROMPT_TAIL:], generated)
        trie = self._trie(origin.archive)
        if not visit.erased:
            trie.source.add(*passage)
            if self._tiers.reaches_disk(visit):
                trie.own.add(passage.key(origin.archive))
        self._tiers.remember(visit, lambda store: store.archive.add(origin, passage))

    def follow_log(self) -> None:
        """Learns what other processes have generated since the last call."""
        with self._lock:
            tries = list(self._tries.items())
        for disk in self._tiers.readable()[1:]:
            for scope, trie in tries:
                if trie.read_until is not None:
                    passages, trie.read_until = disk.archive.since(scope, trie.read_until)
                    for key, passage in passages.items():
                        if key not in trie.own:
                            trie.source.add(*passage)
                        trie.own.discard(key)

    def claim(self, visit: Visit, prompt: Sequence[int], generated: Sequence[int]) -> None:
        """Tags what an identical request added."""
        origin = visit.origin
        key = Passage(prompt[-_PROMPT_TAIL:], generated).key(origin.archive)
        self._tiers.annotate(visit, lambda store: store.archive.touch([key], origin, hit=False))

    def reset(self) -> None:
        """A trie cannot unlearn, so after an erasure each is built again from what is left."""
        with self._lock:
            self._tries.clear()

    def _trie(self, scope: bytes) -> _Trie:
        with self._lock:
            if scope not in self._tries:
                trie = self._tries[scope] = _Trie(ArchiveSource(self._tokens))
                self._tiers.writer.submit(Task(lambda: self._fill(trie, scope)), hurry=True)
                if len(self._tries) > _MOST_TRIES:
                    self._tries.popitem(last=False)
            self._tries.move_to_end(scope)
            return self._tries[scope]

    def _fill(self, trie: _Trie, scope: bytes) -> None:
        started = time.time()
        passages: dict[bytes, Passage] = {}
        for store in reversed(self._tiers.readable()):
            with suppress(OSError):
                passages |= store.archive.newest(scope, self._tokens)
        for passage in passages.values():
            trie.source.add(*passage)
        trie.read_until = started
