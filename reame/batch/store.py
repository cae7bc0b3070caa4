"""What batch jobs keep on disk: a folder for each job, batch and uploaded file, erased as a whole."""

import errno
import json
import logging
import math
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from reame.batch.answer_log import erase_file
from reame.batch.scans import erase_scans
from reame.config.home import private_directory
from reame.config.private_files import replace_durably, sync
from reame.errors import StorageError
from reame.memory.erasure.log import Erasure
from reame.memory.erasure.registry import UserData
from reame.memory.index.table import Totals
from reame.memory.ownership import DEFAULT_TENANT, Scope, digest, hash_tag

log = logging.getLogger("reame")

_VERSION = 1
_ID = re.compile(r"(file-|batch_|job_)[0-9a-f]{32}")
_RECORD = "record.json"
_TAGS = "tags"
# Far longer than it takes to write the largest file.
_DRAFT_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    id: str
    tenant: str
    created_at: float = field(default_factory=time.time)
    pending: bool = False
    """A server has yet to finish it, so it does not expire."""
    facts: dict[str, Any] = field(default_factory=dict)


class JobStore(UserData):
    title = "batch jobs and files"

    def __init__(self, home: Path) -> None:
        self._directory = home / "jobs"

    def folder(self, record_id: str) -> Path:
        return self._directory / record_id

    @contextmanager
    def creating(
        self, record: JobRecord, tags: Iterable[str], *, source: str | None = None
    ) -> Iterator[Path]:
        """Yields a folder to fill, which appears whole when the block ends. `tags` are hashed.

        What is made from a `source` does not outlive an erasure that took the source meanwhile.
        """
        draft = self._directory / f"{record.id}.new"
        try:
            _remove(draft)  # A crash may have left it.
            add_tags(private_directory(draft), tags)
            _write(draft, record)
            yield draft
            for path in (*draft.iterdir(), draft):
                sync(path)
            with self._locked():
                if source:
                    (self.folder(source) / _RECORD).stat()
                _remove(self.folder(record.id))
                draft.rename(self.folder(record.id))
            sync(self._directory)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def create_job(self, input_tags: Sequence[str]) -> str:
        """The id of an input's job, which is made unless it exists."""
        record = JobRecord(id=job_id_of(input_tags[0]), tenant=DEFAULT_TENANT)
        if self.read(record.id) is None:
            with self.creating(record, map(hash_tag, input_tags)):
                pass
        return record.id

    def read(self, record_id: str) -> JobRecord | None:
        return _read(self.folder(record_id)) if _ID.fullmatch(record_id) else None

    def records(self, prefix: str) -> list[JobRecord]:
        """Those that can be read, oldest first."""
        found = []
        for folder in self._directory.glob(f"{prefix}*"):
            with suppress(StorageError):
                found.append(self.read(folder.name))
        return sorted(filter(None, found), key=lambda record: record.created_at)

    def update(self, record_id: str, change: Callable[[JobRecord], JobRecord]) -> JobRecord | None:
        """It counts as a use. None if the record is gone."""
        with self._locked():
            if record := self.read(record_id):
                _write(self.folder(record_id), record := change(record))
            return record

    def last_use(self, record_id: str) -> float:
        return (self.folder(record_id) / _RECORD).stat().st_mtime

    @contextmanager
    def claim(self, record_id: str) -> Iterator[bool]:
        """Yields whether the caller alone may work on it. Even `kill -9` ends the claim."""
        lock = FileLock(self.folder(record_id) / "lock", timeout=0, mode=0o600)
        with suppress(Timeout):
            if self.folder(record_id).exists():
                lock.acquire()
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def delete(self, record_id: str) -> None:
        with self._locked():
            _remove(self.folder(record_id))

    def erase(self, scope: Scope) -> int:
        return self._erase(scope, math.inf)

    def catch_up(self, erasure: Erasure) -> None:
        if erasure.relayed and erasure.at:  # One that was made here has taken the jobs already.
            self._erase(erasure.scope, erasure.at)

    def expire(self, unused_since: float) -> None:
        """One that fails is made good by the next."""
        for folder in self._folders():
            try:
                record, path = _read(folder), folder / _RECORD
                if record and not record.pending and path.stat().st_mtime < unused_since:
                    with self.claim(folder.name) as is_idle:
                        if is_idle:
                            self.delete(folder.name)
            except OSError as error:
                log.debug("%s could not be expired: %s", folder.name, error)

    def remove_strays(self) -> None:
        """What a crash left half made has no id by which anyone could delete it."""
        for draft in self._directory.glob("*.new"):
            if draft.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                self.delete(draft.name)

    def totals(self) -> Totals:
        size = 0
        for path in self._directory.glob("*/*"):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
        return Totals(len(self._folders()), size, 0)

    def _erase(self, scope: Scope, at: float) -> int:
        """Spares what was made after the time `at`, unless that was made from something that goes."""
        if scope.tag is None or not self._directory.exists():
            return 0
        with self._locked():
            tagged = [folder for folder in self._folders() if _is_in(folder, scope)]
            old = {hash_tag(folder.name) for folder in tagged if _made_by(folder, at)}
            taken = [folder for folder in tagged if old & {hash_tag(folder.name), *read_tags(folder)}]
            for folder in taken:
                _remove(folder)
            jobs = self._directory.glob("job_*") if scope.tenant in (None, DEFAULT_TENANT) else ()
            older = (folder for folder in jobs if _made_by(folder, at))
            return len(taken) + sum(erase_scans(job, scope.tag) | erase_file(job, scope.tag) for job in older)

    def _folders(self) -> list[Path]:
        return [path for path in self._directory.glob("*") if _ID.match(path.name)]

    def _locked(self) -> FileLock:
        return FileLock(private_directory(self._directory) / "lock", mode=0o600)


def job_id_of(input_tag: str) -> str:
    return f"job_{digest('job', input_tag)[:16].hex()}"


def _write(folder: Path, record: JobRecord) -> None:
    replace_durably(folder / _RECORD, json.dumps({"version": _VERSION, **asdict(record)}).encode())


def _read(folder: Path) -> JobRecord | None:
    try:
        stored = json.loads((folder / _RECORD).read_bytes())
        if stored.pop("version") == _VERSION:
            return JobRecord(**stored)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise StorageError(f"The record of {folder.name} is damaged, or comes from a later Reame.")


def read_tags(folder: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set((folder / _TAGS).read_text(errors="replace").split())
    return set()


def add_tags(folder: Path, tags: Iterable[str]) -> None:
    replace_durably(folder / _TAGS, "\n".join(sorted(read_tags(folder).union(tags))).encode())


def _is_in(folder: Path, scope: Scope) -> bool:
    if scope.tag not in read_tags(folder):
        return False
    with suppress(StorageError):
        if record := _read(folder):
            return scope.tenant in (None, record.tenant)
    return scope.tenant is None


def _made_by(folder: Path, moment: float) -> bool:
    with suppress(StorageError):
        if record := _read(folder):
            return record.created_at <= moment
    return True


def _remove(folder: Path) -> None:
    """The tags go last, so that an erasure that was cut short can be asked for again."""
    with suppress(FileNotFoundError):
        while True:
            for path in sorted(folder.iterdir(), key=lambda path: path.name == _TAGS):
                path.unlink(missing_ok=True)
            try:
                folder.rmdir()
                return
            except OSError as error:
                # A job that is starting makes its lock and its answers' files without the store's lock.
                if error.errno != errno.ENOTEMPTY:
                    raise
