"""The log through which an erasure reaches every running process, and caches that are opened later."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reame.config.home import private_directory
from reame.config.private_files import sync, write_private
from reame.memory.ownership import Scope, digest

_VERSION = 1


class Erasure(NamedTuple):
    scope: Scope
    at: float
    relayed: bool = False
    """Another node made it."""


class ErasureLog:
    """As the users of one cache see it. Forgetting a tag holds for all caches, and clearing for one."""

    def __init__(self, home: Path, cache_directory: Path) -> None:
        self.path = home / "erasures.jsonl"
        self._cache = digest(os.fsencode(os.path.realpath(cache_directory)))[:16].hex()

    def append(self, scope: Scope, at: float | None = None, *, relayed: bool = False) -> None:
        record = {
            "version": _VERSION,
            "at": time.time() if at is None else at,
            "model": scope.model,
            "tenant": scope.tenant,
            "tag": scope.tag,
            "cache": None if scope.tag else self._cache,
            "relayed": relayed,
        }
        private_directory(self.path.parent)
        # The first newline ends whatever a crash left half written.
        write_private(self.path, f"\n{json.dumps(record)}\n".encode(), append=True)
        sync(self.path)
        sync(self.path.parent)

    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    def read_from(self, offset: int) -> tuple[list[Erasure], int]:
        """The erasures after `offset`, and the offset to ask from next time."""
        size = self.size()
        if size == offset:
            return [], offset
        if not 0 <= offset < size:  # The log was cut or replaced. Erasing twice does no harm.
            offset = 0
        try:
            with self.path.open("rb") as file:
                file.seek(offset)
                lines, newline, _unfinished = file.read().rpartition(b"\n")
        except OSError:
            return [], offset
        erasures = []
        for line in lines.splitlines():
            with suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                scope = Scope(model=record["model"], tenant=record["tenant"], tag=record["tag"])
                if record.get("cache") in (None, self._cache):
                    at = float(record["at"])
                    erasures.append(Erasure(scope, at, relayed=bool(record.get("relayed", at == 0))))
        return erasures, offset + len(lines) + len(newline)
