"""Keeps the archive's drafting tries in step with its log."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

from reame._native import ArchiveSource
from reame.memory.archive import Passage
from reame.memory.origin import Origin
from reame.memory.tiers import Tiers, Visit
from reame.memory.writer import Task

_TRIE_TOKENS = 1_000_000
_MOST_TRIES = 16
# The end of a prompt is the context from which an answer's opening is drafted.
_PROMPT_TAIL = 16


class Tries:
    """One trie for each tenant and salt that has been active lately."""

    def __init__(self, tiers: Tiers) -> None:
        self._tiers = tiers
        self._sources: OrderedDict[bytes, ArchiveSource] = OrderedDict()
        self._lock = threading.Lock()

    def source(self, origin: Origin) -> ArchiveSource:
        """Returns at once. A new trie is filled from the log in the background."""
        with self._lock:
            if origin.archive not in self._sources:
                source = self._sources[origin.archive] = ArchiveSource(_TRIE_TOKENS)
                self._tiers.writer.submit(Task(lambda: self._fill(source, origin.archive)), hurry=True)
                if len(self._sources) > _MOST_TRIES:
                    self._sources.popitem(last=False)
            self._sources.move_to_end(origin.archive)
            return self._sources[origin.archive]

    def add(self, visit: Visit, prompt: Sequence[int], generated: Sequence[int]) -> None:
        origin, passage = visit.origin, Passage(prompt[-_PROMPT_TAIL:], generated)
        source = self.source(origin)
        if not visit.erased:
            source.add(*passage)
        self._tiers.remember(visit, lambda store: store.archive.add(origin, passage))

    def claim(self, visit: Visit, prompt: Sequence[int], generated: Sequence[int]) -> None:
        """Tags what an identical request added."""
        origin = visit.origin
        key = Passage(prompt[-_PROMPT_TAIL:], generated).key(origin.archive)
        self._tiers.annotate(visit, lambda store: store.archive.touch([key], origin, hit=False))

    def reset(self) -> None:
        """A trie cannot unlearn, so after an erasure each is built again from what is left."""
        with self._lock:
            self._sources.clear()

    def _fill(self, source: ArchiveSource, scope: bytes) -> None:
        passages: dict[bytes, Passage] = {}
        for store in reversed(self._tiers.readable()):
            with suppress(OSError):
                passages |= store.archive.newest(scope, _TRIE_TOKENS)
        for passage in passages.values():
            source.add(*passage)
