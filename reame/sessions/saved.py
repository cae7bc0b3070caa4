"""Sessions on disk. They are users' data, so unlike the cache they are synced, doubled and never evicted."""

import hashlib
import json
import logging
import math
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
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
from reame.request.messages import Message, read_message

log = logging.getLogger("reame")

_VERSION = 1
_COPIES = ("session.jsonl", "session-copy.jsonl")
_ID = re.compile(r"sess_[0-9a-f]{32}")


@dataclass(frozen=True, kw_only=True)
class SessionRecord:
    id: str = field(default_factory=lambda: f"sess_{secrets.token_hex(16)}")
    tenant: str
    created_at: float
    saved_at: float | None = None
    tags: dict[str, float] = field(default_factory=dict)
    """Each hashed source tag, and when it first wrote here."""
    space: str = ""
    """In hex, the space of its latest request."""
    messages: list[Message] = field(default_factory=list)
    """Empty for a session of raw prompts."""
    tokens: list[int] = field(default_factory=list)
    """What the next request starts with."""
    tokenizer: str = ""

    def is_erased_by(self, erasure: Erasure) -> bool:
        scope = erasure.scope
        first_use = self.tags.get(scope.tag or "")
        return first_use is not None and first_use <= erasure.at and scope.tenant in (None, self.tenant)


class SavedSessions(UserData):
    title = "saved sessions"
    counted_when_none = True

    def __init__(self, home: Path) -> None:
        self._directory = home / "sessions"
        self._failed_saves: set[tuple[str, float | None]] = set()
        """The id and time of each. One of its copies may have reached the disk."""

    def ids(self) -> list[str]:
        return sorted(path.name for path in self._directory.glob("sess_*") if _ID.fullmatch(path.name))

    def has(self, session_id: str) -> bool:
        return (self._directory / session_id).exists()

    def read(self, session_id: str) -> SessionRecord | None:
        """The newer sound copy, from which the other is mended. Raises when neither can be read."""
        if not _ID.fullmatch(session_id):
            return None
        copies = self._read_copies(session_id)
        if len(copies) < len(_COPIES) or copies[0] != copies[1]:
            with suppress(OSError), self._locked(timeout=0):  # Whoever has the lock may take long.
                if copies := self._read_copies(session_id):
                    self._write_copies(copies[0])
        if not copies and any((self._directory / session_id / name).exists() for name in _COPIES):
            raise StorageError(f"Both copies of {session_id} are damaged, or come from a later Reame.")
        return copies[0] if copies else None

    def blocks(self, session_id: str, line: Sequence[Block]) -> SessionBlocks:
        return SessionBlocks(self._storage(session_id), line)

    def write(
        self, record: SessionRecord, line: Sequence[Block], blocks: Sequence[tuple[Block, Blob]]
    ) -> SessionRecord:
        """Saves a session over the version that it grew from, and no other. `blocks` are those of `line`
        that it does not have yet."""
        with self._locked():
            # Of two copies the later counts, even if the clock was set back in between.
            record = replace(record, saved_at=max(time.time(), self._check_base(record) + 0.001))
            self._failed_saves.add(attempt := (record.id, record.saved_at))
            self._write_copies(record)
            self._failed_saves.remove(attempt)
            storage = self._storage(record.id)
            wanted = {block.key for block in (*line, *final_state(line))}
            try:
                for key in set(storage.stored_keys()) - wanted:
                    storage.remove(key)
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
        if not _ID.fullmatch(session_id) or not folder.exists():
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
            if copies := self._read_copies(session_id):
                return any(record.is_erased_by(erasure) for record in copies)
            # What is too damaged to load can still be read by a person.
            tag = str(erasure.scope.tag).encode()
            return any(tag in path.read_bytes() for path in folder.glob("*.jsonl"))

    def _storage(self, session_id: str) -> DiskStorage:
        return DiskStorage(self._directory / session_id / "blocks", durable=True)

    def _read_copies(self, session_id: str) -> list[SessionRecord]:
        """The sound ones, newest first."""
        records = (_read_record(self._directory / session_id / name) for name in _COPIES)
        sound = [record for record in records if record and record.id == session_id]
        return sorted(sound, key=lambda record: record.saved_at or 0, reverse=True)

    def _write_copies(self, record: SessionRecord) -> None:
        folder = private_directory(self._directory / record.id)
        content = _encode(record)
        for name in _COPIES:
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


def not_found(session_id: str) -> RequestError:
    return RequestError(f"There is no session {session_id[:64]!r}.", "session", "session_not_found")


def _header(body: bytes) -> dict[str, object]:
    return {"version": _VERSION, "sha256": hashlib.sha256(body).hexdigest()}


def _encode(record: SessionRecord) -> bytes:
    messages = [message.to_dict() for message in record.messages]
    body = f"{json.dumps(vars(record) | {'messages': messages})}\n".encode()
    return f"{json.dumps(_header(body))}\n".encode() + body


def _read_record(path: Path) -> SessionRecord | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        header, _, body = path.read_bytes().partition(b"\n")
        if json.loads(header) == _header(body):
            session = json.loads(body)
            messages = [read_message(message, "message")[0] for message in session["messages"]]
            return SessionRecord(**session | {"messages": messages})
    return None
