"""Writing files that only their owner reads."""

import errno
import fcntl
import os
from pathlib import Path
from typing import BinaryIO


def open_private(path: Path, *, append: bool = False) -> BinaryIO:
    return open(path, "ab" if append else "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


def write_private(path: Path, content: bytes, *, append: bool = False) -> None:
    with open_private(path, append=append) as file:
        file.write(content)


def sync(path: Path) -> None:
    """Returns once a file's content, or a folder's list of names, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_descriptor(descriptor: int) -> None:
    # On macOS, fsync stops at the drive's cache. Some of its file systems can do no better.
    if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def replace_durably(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds all of its old content or all of the new."""
    draft = path.with_name(f".{path.name}.new")
    try:
        write_private(draft, content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)
