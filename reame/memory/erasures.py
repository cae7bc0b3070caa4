"""The log through which an erasure reaches every running process, and caches that are opened later."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reame.home import private_directory
from reame.memory.files import sync, write_private
from reame.memory.origin import Scope

_VERSION = 1


class Erasure(NamedTuple):
    scope: Scope
    at: float


class ErasureLog:
    def __init__(self, home: Path) -> None:
        self.path = home / "erasures.jsonl"

    def append(self, scope: Scope) -> None:
        record = {
            "version": _VERSION,
            "at": time.time(),
            "model": scope.model,
            "tenant": scope.tenant,
            "tag": scope.tag,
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
                erasures.append(Erasure(scope, float(record["at"])))
        return erasures, offset + len(lines) + len(newline)
