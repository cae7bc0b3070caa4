"""Names a model by its content, which is read once and then remembered."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reame.memory.cache import Cache
from reame.memory.ownership import digest

_CHUNK_BYTES = 1 << 20


def hash_weights(parts: Sequence[Path], store: Cache | None) -> bytes:
    return digest(*(_hash_part(part.resolve(), store) for part in parts))


def stamp(path: Path) -> str:
    """Changes when the file does. No program can set ctime, so it gives away a swap that kept the rest."""
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _hash_part(path: Path, store: Cache | None) -> bytes:
    version = stamp(path)
    name = f"weights {digest(bytes(path)).hex()}"
    with suppress(OSError):
        if store and isinstance(known := store.recall(name, version), bytes):
            return known

    hasher = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            hasher.update(chunk)
    with suppress(OSError):
        if store:
            store.note(name, version, hasher.digest())
    return hasher.digest()
