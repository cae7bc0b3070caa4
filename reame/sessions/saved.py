"""Sessions on disk. They are users' data, so they are synced, kept in two copies and never evicted."""

import logging
import math
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from reame._native import Blob
from reame.config.home import private_directory
from reame.config.private_files import replace_durably, sync
from reame.errors import RequestError, StorageError
from reame.memory.erasure.log import Erasure
from reame.memory.erasure.registry import UserData
from reame.memory.index.table import Totals
from reame.memory.kv.blocks import Block
from reame.memory.kv.session_blocks import SessionBlocks, final_state
from reame.memory.kv.storage import DiskStorage
from reame.memory.ownership import Scope
from reame.sessions.record import ID, SessionRecord, encode, not_found, read_record

log = logging.getLogger("reame")

_COPIES = ("session.jsonl", "session-copy.jsonl")
_LATER = ("later.jsonl", "later-copy.jsonl")
"""The session with the turns that followed its last save, as a stop left it."""
# KV only saves time, so it leaves some of a tenant's quota to text.
_KV_SHARE = 0.9


class SavedSessions(UserData):
    title = "saved sessions"
    counted_when_none = True

    def __init__(self, home: Path) -> None:
        self._directory = home / "sessions"
        self._failed_saves: set[tuple[str, float | None]] = set()
        """The id and time of each. One of its copies may have reached the disk."""
        self._measured: dict[str, tuple[int, str, int]] = {}
        """For each id, the mtime of its folder, and the tenant and the size that it had then."""

    def ids(self) -> list[str]:
        return sorted(path.name for path in self._directory.glob("sess_*") if ID.fullmatch(path.name))

    def has(self, session_id: str) -> bool:
        return (self._directory / session_id).exists()

    def read(self, session_id: str) -> SessionRecord | None:
        """The newer sound copy, from which the other is mended. Raises when neither can be read."""
        if not ID.fullmatch(session_id):
            return None
        copies = self._read_copies(session_id)
        if len(copies) < len(_COPIES) or copies[0] != copies[1]:
            with suppress(OSError), self._locked(timeout=0):  # Whoever has the lock may take long.
                if copies := self._read_copies(session_id):
                    self._write_copies(copies[0])
        if not copies and any((self._directory / session_id / name).exists() for name in _COPIES):
            raise StorageError(f"Both copies of {session_id} are damaged, or come from a later Reame.")
        return copies[0] if copies else None

    def read_later(self, saved: SessionRecord) -> SessionRecord | None:
        copies = self._read_copies(saved.id, _LATER)
        return next((later for later in copies if later.saved_at == saved.saved_at), None)

    def write_later(self, record: SessionRecord) -> None:
        """Keeps a session's turns beside the save that they follow, to which a load still goes back."""
        with self._locked():
            self._write_copies(replace(record, saved_at=self._check_base(record)), _LATER)

    def drop_later(self, session_id: str) -> None:
        if any((self._directory / session_id / name).exists() for name in _LATER):
            with self._locked():
                self._unlink_later(session_id)

    def blocks(self, session_id: str, line: Sequence[Block]) -> SessionBlocks:
        return SessionBlocks(self._storage(session_id), line)

    def write(
        self, record: SessionRecord, line: Sequence[Block], blocks: Sequence[tuple[Block, Blob]], quota: int
    ) -> SessionRecord:
        """Saves a session over the version that it grew from, and no other. `blocks` are those of `line`
        that it does not have yet. `quota` is in bytes, for all the sessions of its tenant."""
        with self._locked():
            # Of two copies the later counts, even if the clock was set back in between.
            record = replace(record, saved_at=max(time.time(), self._check_base(record) + 0.001))
            if (needed := self._size_of(record.tenant) + len(_COPIES) * len(encode(record))) > quota:
                message = f"The saved sessions fill their {quota >> 20} MiB (tenant_disk_mb). Delete some."
                raise RequestError(message, "session", "quota_exceeded")
            self._failed_saves.add(attempt := (record.id, record.saved_at))
            self._write_copies(record)
            self._failed_saves.remove(attempt)
            self._unlink_later(record.id)
            storage = self._storage(record.id)
            wanted = {block.key for block in (*line, *final_state(line))}
            try:
                for key in set(storage.stored_keys()) - wanted:
                    storage.remove(key)
                if needed + sum(len(data) for _, data in blocks) > _KV_SHARE * quota:
                    raise StorageError("there is no room for it within tenant_disk_mb")
                for block, data in blocks:
                    if block.key in wanted:
                        storage.prepare(block.key, data).write()
                sync(self._directory / record.id)
            except OSError as error:
                log.warning(
                    "Session %s was saved without its KV (%s), and will be recomputed.", record.id, error
                )
        return record

    def delete(self, session_id: str) -> bool:
        folder = self._directory / session_id
        if not ID.fullmatch(session_id) or not folder.exists():
            return False
        with self._locked():
            # The records go last: they hold the tags by which an interrupted erasure finds the rest.
            self._storage(session_id).clear()
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
            sync(self._directory)
        return True

    def erase(self, scope: Scope) -> int:
        return self._erase(Erasure(scope, at=math.inf))

    def catch_up(self, erasure: Erasure) -> None:
        self._erase(erasure)

    def totals(self) -> Totals:
        files = (path for path in self._directory.glob("sess_*/**/*") if path.is_file())
        return Totals(len(self.ids()), sum(path.stat().st_size for path in files), 0)

    def verify(self) -> dict[str, bool]:
        readable = dict.fromkeys(self.ids(), False)
        for session_id in readable:
            with suppress(StorageError):
                self.read(session_id)
                readable[session_id] = True
        return readable

    def _erase(self, erasure: Erasure) -> int:
        """Sessions go by their tags alone: clearing the cache leaves them."""
        ids = self.ids() if erasure.scope.tag else []
        return sum(self._is_doomed(each, erasure) and self.delete(each) for each in ids)

    def _check_base(self, record: SessionRecord) -> float:
        """The time of the latest save, unless another process has saved or deleted the session since."""
        if record.saved_at is not None and not self.has(record.id):
            raise not_found(record.id)
        base = record.saved_at or 0
        latest = max([base, *(copy.saved_at or 0 for copy in self._read_copies(record.id))])
        if latest > base and (record.id, latest) not in self._failed_saves:
            message = "Another server has saved the session since. Load it, and send the later turns again."
            raise RequestError(message, "session", "session_changed")
        return latest

    def _is_doomed(self, session_id: str, erasure: Erasure) -> bool:
        folder = self._directory / session_id
        with self._locked():
            for draft in folder.glob("**/*.new"):  # Left by a crash, and never acknowledged.
                draft.unlink()
            if self._is_erased(session_id, _LATER, erasure):
                self._unlink_later(session_id)
            return self._is_erased(session_id, _COPIES, erasure)

    def _is_erased(self, session_id: str, names: Sequence[str], erasure: Erasure) -> bool:
        if copies := self._read_copies(session_id, names):
            return any(record.is_erased_by(erasure) for record in copies)
        # What is too damaged to load can still be read by a person.
        tag, folder = str(erasure.scope.tag).encode(), self._directory / session_id
        return any(tag in path.read_bytes() for path in folder.glob("*.jsonl") if path.name in names)

    def _unlink_later(self, session_id: str) -> None:
        folder = self._directory / session_id
        for path in (path for path in folder.glob("*.jsonl") if path.name in _LATER):
            path.unlink()
            sync(folder)

    def _size_of(self, tenant: str) -> int:
        """The caller has the lock. Only the folders that have changed are measured again."""
        self._measured = {session_id: self._measure(session_id) for session_id in self.ids()}
        return sum(size for _, owner, size in self._measured.values() if owner == tenant)

    def _measure(self, session_id: str) -> tuple[int, str, int]:
        folder = self._directory / session_id
        changed_at = folder.stat().st_mtime_ns
        if (known := self._measured.get(session_id)) and known[0] == changed_at:
            return known
        owner = next((record.tenant for record in self._read_copies(session_id)), "")
        size = 0
        for path in folder.rglob("*"):
            with suppress(FileNotFoundError):  # A reader removes damaged KV without the lock.
                size += path.stat().st_size
        return changed_at, owner, size

    def _storage(self, session_id: str) -> DiskStorage:
        return DiskStorage(self._directory / session_id / "blocks", durable=True)

    def _read_copies(self, session_id: str, names: Sequence[str] = _COPIES) -> list[SessionRecord]:
        """The sound ones, newest first."""
        records = (read_record(self._directory / session_id / name) for name in names)
        sound = [record for record in records if record and record.id == session_id]
        return sorted(sound, key=lambda record: record.saved_at or 0, reverse=True)

    def _write_copies(self, record: SessionRecord, names: Sequence[str] = _COPIES) -> None:
        folder = private_directory(self._directory / record.id)
        content = encode(record)
        for name in names:
            replace_durably(folder / name, content)
        sync(self._directory)
        sync(self._directory.parent)

    @contextmanager
    def _locked(self, timeout: float = -1) -> Iterator[None]:
        try:
            with FileLock(private_directory(self._directory) / "lock", timeout=timeout, mode=0o600):
                yield
        except OSError as error:
            raise StorageError(f"Cannot write to {self._directory}: {error.strerror or error}.") from error
