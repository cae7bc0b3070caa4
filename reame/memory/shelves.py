"""Where the bytes of blocks lie. The index says which blocks there are."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from reame._native import Blob
from reame.errors import StorageError
from reame.home import private_directory
from reame.memory import block_file
from reame.memory.files import sync, write_private

# The cache must not be what fills a disk.
_DISK_RESERVE = 128 << 20


class Parcel(NamedTuple):
    """A block made ready to shelve, so that its size is known before any room is taken."""

    size: int
    shelve: Callable[[], None]


class Shelf(Protocol):
    def wrap(self, key: bytes, data: Blob) -> Parcel: ...
    def read(self, key: bytes) -> Blob | None: ...
    def remove(self, key: bytes) -> None: ...
    def clear(self) -> None: ...


class RamShelf:
    def __init__(self) -> None:
        self._blocks: dict[bytes, Blob] = {}

    def wrap(self, key: bytes, data: Blob) -> Parcel:
        return Parcel(len(data), lambda: self._blocks.update({key: data}))

    def read(self, key: bytes) -> Blob | None:
        return self._blocks.get(key)

    def remove(self, key: bytes) -> None:
        self._blocks.pop(key, None)

    def clear(self) -> None:
        self._blocks.clear()


class DiskShelf:
    """A file for each block, in folders named by the first byte of its key."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def wrap(self, key: bytes, data: Blob) -> Parcel:
        content = block_file.encode(key, data)

        def shelve() -> None:
            path = self._path(key)
            if shutil.disk_usage(private_directory(path.parent)).free < len(content) + _DISK_RESERVE:
                raise StorageError("the disk is nearly full")
            write_private(path, content)  # Neither synced nor atomic: a torn file fails its checksum.

        return Parcel(len(content), shelve)

    def read(self, key: bytes) -> Blob | None:
        return block_file.read(self._path(key), key)

    def has(self, key: bytes) -> bool:
        return self._path(key).exists()

    def sync(self, key: bytes) -> None:
        for path in (self._path(key), self._path(key).parent, self._directory):
            sync(path)

    def remove(self, key: bytes) -> None:
        self._path(key).unlink(missing_ok=True)

    def clear(self) -> None:
        for key in list(self.stored_keys()):
            self.remove(key)

    def stored_keys(self) -> Iterator[bytes]:
        # The cache may have been pointed at a folder with other things in it; only these are ours.
        for path in self._directory.glob(f"{'[0-9a-f]' * 2}/{'[0-9a-f]' * 64}.kv"):
            yield bytes.fromhex(path.stem)

    def _path(self, key: bytes) -> Path:
        return self._directory / key[:1].hex() / f"{key.hex()}.kv"
