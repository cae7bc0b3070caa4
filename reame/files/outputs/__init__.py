"""Writes records as JSON Lines, CSV, TSV or xlsx.

A file appears whole or not at all, has one writer at a time, and never replaces what a person has made.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from reame.config.private_files import sync, sync_descriptor
from reame.errors import ConfigError
from reame.files.folders import draft_of
from reame.files.inputs import Input
from reame.files.outputs import text, xlsx
from reame.files.outputs.cells import Style, Write, unescaped
from reame.files.outputs.receipts import Receipt
from reame.files.rows import Row

__all__ = ["JSON_LINES", "OutputFile", "Style", "check_writable", "claiming", "read_output"]

JSON_LINES = (".jsonl", ".ndjson")
_WRITERS = {".csv": text.delimited, ".tsv": text.tab_separated, ".xlsx": xlsx.workbook}
_WRITERS |= dict.fromkeys(JSON_LINES, text.json_lines)


class OutputFile:
    """Made by `claiming`, and written once."""

    def __init__(self, path: Path, draft: BinaryIO, *, overwrite: bool, is_sample: bool) -> None:
        self.path = path
        self._real = path.resolve()
        self._draft = draft
        self._overwrite = overwrite
        self._is_sample = is_sample
        self._check_replaceable()

    def check_room(self, rows: int) -> None:
        if self.path.suffix.lower() == ".xlsx" and rows >= xlsx.MOST_ROWS:
            raise ConfigError(
                f"{self.path} can hold {xlsx.MOST_ROWS - 1:,} rows. Write .csv or .jsonl instead."
            )

    @contextmanager
    def writing(self, columns: Sequence[str], style: Style | None = None) -> Iterator[Write]:
        with suppress(OSError):
            shutil.copymode(self._real, draft_of(self._real))
        with _WRITERS[self.path.suffix.lower()](self._draft, columns, style or Style()) as write:
            yield write
        self._draft.flush()
        sync_descriptor(self._draft.fileno())
        self._check_replaceable()  # It may have been edited while the job ran.
        Receipt(self._real).add(draft_of(self._real), is_sample=self._is_sample)
        draft_of(self._real).replace(self._real)
        sync(self._real.parent)

    def _check_replaceable(self) -> None:
        if self._overwrite or not self._real.exists() or not self._real.stat().st_size:
            return
        receipt = Receipt(self._real)
        if (was_sample := receipt.find(self._real)) is None:
            problem = (
                "was edited since Reame wrote it" if receipt.exists else "exists, and Reame did not write it"
            )
        elif self._is_sample and not was_sample:
            problem = "holds a whole job, which the sample would replace"
        else:
            return
        raise ConfigError(f"{self.path} {problem}. Choose another name, or add --overwrite to replace it.")


@contextmanager
def claiming(path: Path, *, overwrite: bool = False, is_sample: bool = False) -> Iterator[OutputFile]:
    """Refuses now what would otherwise fail in the morning. Even `kill -9` ends the claim."""
    check_writable(path)
    draft = draft_of(path.resolve())
    with os.fdopen(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b") as file:
        if not _lock(file) or not _is_still(file, draft):
            raise ConfigError(f"Another 'reame batch' is writing {path}. Choose another name, or wait.")
        try:
            file.truncate()
            yield OutputFile(path, file, overwrite=overwrite, is_sample=is_sample)
        finally:
            if _is_still(file, draft):
                draft.unlink()


def check_writable(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise ConfigError(f"{path} must end in .csv, .tsv, .xlsx or .jsonl, which says what to write.")
    real = path.resolve()
    if not real.parent.is_dir():
        raise ConfigError(f"Cannot write {path}: its folder does not exist.")
    if not os.access(real.parent, os.W_OK) or (real.exists() and not real.is_file()):
        raise ConfigError(f"Cannot write {path}: it must be a file in a writable folder.")


def read_output(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """The rows of a file that Reame wrote, as they were before it escaped them. None is skipped."""
    source = Input(path, encoding=encoding, header=1, note=lambda _: None)
    for row in source.rows():
        if source.dialect and path.suffix.lower() != ".xlsx":
            yield replace(row, fields={unescaped(name): unescaped(cell) for name, cell in row.fields.items()})
        else:
            yield row


def _lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_still(file: BinaryIO, draft: Path) -> bool:
    """Whoever held the lock before may have given the draft its final name."""
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), draft.stat())
    return False
