"""The KV that is saved with a session, outside the cache's budget."""

from collections.abc import Sequence
from contextlib import suppress

from reame._native import Blob
from reame.memory.kv.blocks import Block
from reame.memory.kv.storage import DiskStorage


class SessionBlocks:
    """A saved session's own KV, as a tier for look-ups. Its files only save time."""

    def __init__(self, storage: DiskStorage, line: Sequence[Block]) -> None:
        self._storage = storage
        self._line = line

    def holds(self, keys: Sequence[bytes]) -> set[bytes]:
        return {key for key in keys if self._storage.has(key)}

    def neighbours(self, wanted: Block) -> list[Block]:
        return [
            block for block in self._line if block.parent == wanted.parent and self._storage.has(block.key)
        ]

    def states(self, wanted: Block) -> list[Block]:
        return [
            state
            for state in final_state(self._line)
            if state.parent == wanted.parent
            and list(wanted.tokens[: len(state.tokens)]) == list(state.tokens)
            and self._storage.has(state.key)
        ]

    def load(self, key: bytes) -> Blob | None:
        return self._storage.read(key)

    def remove(self, key: bytes) -> None:
        with suppress(OSError):
            self._storage.remove(key)


def final_state(line: Sequence[Block]) -> list[Block]:
    return [Block(last.parent, last.position, last.tokens, is_state=True) for last in line[-1:]]
