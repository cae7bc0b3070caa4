"""Keeps the archive's drafting tries in step with its log."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from reame._native import ArchiveSource
from reame.memory.ownership import Origin
from reame.memory.text.archive import Passage
from reame.memory.tiers import CacheAccess, Tiers
from reame.memory.writer import Operation

# A trie grows with the RAM cache: a million tokens for each 256 MiB, which take a fraction of that.
_RAM_BYTES_A_TOKEN = 256
_FEWEST_TOKENS = 100_000
_MOST_TRIES = 16
_LATEST_PASSAGES = 4096
# The end of a prompt is the context from which an answer's opening is drafted.
_PROMPT_TAIL = 16


@dataclass
class _Trie:
    source: ArchiveSource
    origin: Origin
    read_until: float | None = None
    """The time up to which it has the disk's log. None while it is being filled."""
    own: set[bytes] = field(default_factory=set)
    """The keys of what it has already, and will meet again in the log."""
    shared_until: bytes = b"0"
    """Its place in the fleet's log."""
    latest: OrderedDict[bytes, None] = field(default_factory=OrderedDict)
    """The keys of what it has learned lately, since the fleet's log has this node's passages too."""

    def learn(self, passage: Passage) -> None:
        self.source.add(*passage)
        self.latest[passage.key(self.origin.archive)] = None
        if len(self.latest) > _LATEST_PASSAGES:
            self.latest.popitem(last=False)


class Tries:
    """One trie for each tenant and salt that has been active lately."""

    def __init__(self, tiers: Tiers, ram_bytes: int) -> None:
        self._tiers = tiers
        self._tokens = max(_FEWEST_TOKENS, ram_bytes // _RAM_BYTES_A_TOKEN)
        self._tries: OrderedDict[bytes, _Trie] = OrderedDict()
        self._lock = threading.Lock()

    def source(self, origin: Origin) -> ArchiveSource:
        """Returns at once. A new trie is filled from the log in the background."""
        return self._trie(origin).source

    def add(self, access: CacheAccess, prompt: Sequence[int], generated: Sequence[int]) -> None:
        origin, passage = access.origin, Passage(prompt[-_PROMPT_TAIL:], generated)
        trie = self._trie(origin)
        if not access.erased:
            trie.learn(passage)
            if self._tiers.reaches_disk(access):
                trie.own.add(passage.key(origin.archive))
        self._tiers.remember(access, lambda store: store.archive.add(origin, passage))
        self._tiers.in_fleet(access, lambda shared: shared.texts.put_passage(origin, passage))

    def follow_log(self) -> None:
        """Learns what other processes have generated since the last call."""
        with self._lock:
            tries = list(self._tries.items())
        for disk in self._tiers.readable()[1:]:
            for scope, trie in tries:
                if trie.read_until is not None:
                    passages, trie.read_until = disk.archive.since(scope, trie.read_until)
                    for key, passage in passages.items():
                        if key not in trie.own and not (self._tiers.shared and key in trie.latest):
                            trie.learn(passage)
                        trie.own.discard(key)

    def followers(self) -> list[Callable[[], None]]:
        """For each trie there is now, a function that learns what is new in the fleet's log."""
        with self._lock:
            return [partial(self._follow_fleet, t) for t in self._tries.values() if t.read_until is not None]

    def claim(self, access: CacheAccess, prompt: Sequence[int], generated: Sequence[int]) -> None:
        """Tags what an identical request added."""
        origin = access.origin
        key = Passage(prompt[-_PROMPT_TAIL:], generated).key(origin.archive)
        self._tiers.annotate(access, lambda store: store.archive.touch([key], origin, hit=False))

    def reset(self) -> None:
        """A trie cannot unlearn, so after an erasure each is built again from what is left."""
        with self._lock:
            self._tries.clear()

    def _follow_fleet(self, trie: _Trie) -> None:
        if shared := self._tiers.shared:
            for place, passage in shared.texts.passages(trie.origin, trie.shared_until):
                trie.shared_until = place
                if passage.key(trie.origin.archive) not in trie.latest:
                    trie.learn(passage)

    def _trie(self, origin: Origin) -> _Trie:
        scope = origin.archive
        with self._lock:
            if scope not in self._tries:
                trie = self._tries[scope] = _Trie(ArchiveSource(self._tokens), origin)
                self._tiers.writer.submit(Operation(lambda: self._fill(trie, scope)), hurry=True)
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
            trie.learn(passage)
        trie.read_until = started
