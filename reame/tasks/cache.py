"""What a task keeps in the engine's cache. All of it can be made again from the examples."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from reame.memory.memory import Memory
from reame.memory.ownership import ANYONE, Origin, digest, hash_tag
from reame.memory.tiers import CacheAccess
from reame.runtime.runtime import Runtime
from reame.tasks.examples import StoredExample
from reame.tasks.tags import example_tag, task_tag

FITTED = frozenset([ANYONE])
"""The tags of what comes from all the examples. Any of them may be forgotten, by a tag that it gets later."""


class TaskCache:
    """A task that is not `saved` is in RAM alone. If it is a copy, it has the name of its original."""

    def __init__(self, runtime: Runtime, tenant: str, name: str, *, saved: bool) -> None:
        self.tenant = tenant
        self.saved_as = name if saved else None
        self.own_tags = frozenset([hash_tag(task_tag(name))])
        self._memory: Memory = runtime.memory
        self._root = digest(runtime.reader.key, self.origin(FITTED).space)

    def key(self, *parts: str | bytes) -> bytes:
        """It follows the weights, the numerics and the tenant."""
        return digest("task", self._root, *parts)

    def origin(self, tags: frozenset[str]) -> Origin:
        return self._memory.identity.origin(self.tenant, tags=tags)

    def tags_of(self, example: StoredExample) -> frozenset[str]:
        """Those of its states."""
        return example.tags | self.own_tags | {hash_tag(example_tag(example.id))}

    @contextmanager
    def access(self, tags: frozenset[str], *, saved: bool = False) -> Iterator[CacheAccess]:
        """An erasure of one of the tags stops its writes. What comes from `saved` examples may go on a
        private disk, since the examples are there on purpose."""
        access = CacheAccess(self.origin(tags), deliberate=saved and self.saved_as is not None)
        self._memory.tiers.enter(access)
        try:
            yield access
        finally:
            self._memory.tiers.leave(access)

    def load(self, key: bytes) -> Iterator[bytes]:
        """From each tier in turn. The disk may have what another process has fitted since."""
        for tier in self._memory.tiers.readable():
            with suppress(OSError):
                if (content := tier.states.get(key)) is not None:
                    yield content

    def keep(self, access: CacheAccess, key: bytes, content: bytes, tags: frozenset[str]) -> None:
        tiers, origin = self._memory.tiers, replace(access.origin, tags=tags)
        tiers.in_ram(access, lambda tier: tier.states.put(key, content, origin))
        if tiers.reaches_disk(access):
            tiers.on_disk(access, lambda tier: tier.states.put(key, content, origin), len(content))

    def touch(self, access: CacheAccess, keys: Sequence[bytes], tags: frozenset[str]) -> None:
        """Counts as a use, and adds the tags."""
        origin = replace(access.origin, tags=tags)
        self._memory.tiers.annotate(access, lambda tier: tier.states.touch(keys, origin, hit=True))

    def flush(self) -> None:
        self._memory.tiers.writer.flush()
