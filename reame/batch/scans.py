"""The text of a job's scans, kept in its folder so that a resumed job does no OCR again."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reame.config.private_files import replace_durably
from reame.files.documents import Document
from reame.files.folders import tags_within
from reame.files.rows import Json
from reame.memory.ownership import hash_tag

_VERSION = 1
"""Raise it when OCR changes, so that scans are read anew."""


@dataclass(frozen=True)
class KeptScans:
    """One file for each scan. It only saves time, so one that cannot be read or written is a miss."""

    source: Path
    """The job's input."""
    encoding: str | None
    folder: Path
    create_folder: Callable[[], object]

    def get(self, path: Path, data: bytes) -> Document | None:
        stored = _read(self._place(path))
        if stored and stored["content"] == self._content(data):
            return Document(stored["text"], is_scan=True)
        return None

    def put(self, path: Path, data: bytes, document: Document) -> None:
        tags = list(map(hash_tag, tags_within(self.source, self._name(path))))
        stored = {"version": _VERSION, "tags": tags, "content": self._content(data), "text": document.text}
        with suppress(OSError):
            self.create_folder()
            replace_durably(self._place(path), json.dumps(stored).encode())

    def _name(self, path: Path) -> str:
        return path.relative_to(self.source).as_posix()

    def _place(self, path: Path) -> Path:
        name = hashlib.sha256(self._name(path).encode(errors="backslashreplace")).hexdigest()
        return self.folder / f"scan-{name[:32]}.json"

    def _content(self, data: bytes) -> list[str | None]:
        return [hashlib.sha256(data).hexdigest(), self.encoding]


def erase_scans(folder: Path, tag: str) -> bool:
    """Says whether any had the hashed tag. One that cannot be read may have had it, and goes too."""
    found = False
    for path in folder.glob("*scan-*"):
        stored = _read(path)
        if not stored or tag in stored["tags"]:
            path.unlink(missing_ok=True)
            found |= bool(stored)
    return found


def _read(path: Path) -> Json | None:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"version": version, "tags": list(), "content": _, "text": str()} as stored:
                return dict(stored) if version == _VERSION else None
    return None
