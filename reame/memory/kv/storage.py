"""Holds the bytes of blocks, in RAM or in files. The index says which blocks there are."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from reame._native import Blob
from reame.config.home import private_directory
from reame.config.private_files import replace_durably, write_private
from reame.errors import StorageError
from reame.memory.kv import block_file

# The cache must not be what fills a disk.
_DISK_RESERVE = 128 << 20
_DISK_PAGE = 4096
# The cache may have been pointed at a folder with other things in it; only these are ours.
_FILE_NAME = re.compile(r"[0-9a-f]{64}\.kv")


class PendingWrite(NamedTuple):
    """A block made ready to write, so that its size is known before any room is taken."""

    size: int
    write: Callable[[], None]


class BlockStorage(Protocol):
    def prepare(self, key: bytes, data: Blob, *, compress: bool = True) -> PendingWrite: ...
    def read(self, key: bytes) -> Blob | None: ...
    def remove(self, key: bytes) -> None: ...
    def stored_keys(self) -> list[bytes]: ...
    def clear(self) -> None: ...


class RamStorage:
    def __init__(self) -> None:
        self._blocks: dict[bytes, Blob] = {}

    def prepare(self, key: bytes, data: Blob, *, compress: bool = True) -> PendingWrite:
        return PendingWrite(len(data), lambda: self._blocks.update({key: data}))

    def read(self, key: bytes) -> Blob | None:
        return self._blocks.get(key)

    def remove(self, key: bytes) -> None:
        self._blocks.pop(key, None)

    def stored_keys(self) -> list[bytes]:
        return list(self._blocks)

    def clear(self) -> None:
        self._blocks.clear()


class DiskStorage:
    """A file for each block. Unless `durable`, a crash may tear one, which then fails its checksum."""

    def __init__(self, directory: Path, *, durable: bool = False) -> None:
        self._directory = directory
        self._write = replace_durably if durable else write_private

    def prepare(self, key: bytes, data: Blob, *, compress: bool = True) -> PendingWrite:
        content = block_file.encode(key, data, compress=compress)

        def write() -> None:
            if shutil.disk_usage(private_directory(self._directory)).free < len(content) + _DISK_RESERVE:
                raise StorageError("the disk is nearly full")
            self._write(self._path(key), content)

        return PendingWrite(len(content) + -len(content) % _DISK_PAGE, write)

    def read(self, key: bytes) -> Blob | None:
        return block_file.read(self._path(key), key)

    def has(self, key: bytes) -> bool:
        return self._path(key).exists()

    def remove(self, key: bytes) -> None:
        self._path(key).unlink(missing_ok=True)

    def clear(self) -> None:
        for key in self.stored_keys():
            self.remove(key)

    def stored_keys(self) -> list[bytes]:
        try:
            names = os.listdir(self._directory)  # noqa: PTH208 (a Path for each of 100,000 takes too long)
        except FileNotFoundError:
            return []
        return [bytes.fromhex(name.removesuffix(".kv")) for name in names if _FILE_NAME.fullmatch(name)]

    def _path(self, key: bytes) -> Path:
        return self._directory / f"{key.hex()}.kv"
