"""The hashes of the files that Reame wrote, by which it knows its own work from a person's."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from reame.config.home import home, private_directory
from reame.config.private_files import replace_durably
from reame.files.limits import MIB

_VERSION = 1


class Receipt:
    """Of one path, with its links followed. One that is damaged vouches for nothing."""

    def __init__(self, output: Path) -> None:
        self._output = output
        self._path = home() / "outputs" / f"{hashlib.sha256(bytes(output)).hexdigest()[:32]}.json"
        self._written: dict[str, bool] = {}
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (stored := json.loads(self._path.read_bytes()))["version"] == _VERSION:
                self._written = dict(stored["is_sample"])

    @property
    def exists(self) -> bool:
        return bool(self._written)

    def find(self, file: Path) -> bool | None:
        """Whether Reame wrote the file's content as a sample, or None if it never wrote it."""
        return self._written.get(_hash(file))

    def add(self, file: Path, *, is_sample: bool) -> None:
        """That of the present output stays, since a crash may yet keep `file` from taking its name."""
        present = _hash(self._output) if self._output.exists() else None
        written = {each: was for each, was in self._written.items() if each == present}
        written[_hash(file)] = is_sample
        private_directory(self._path.parent)
        replace_durably(self._path, json.dumps({"version": _VERSION, "is_sample": written}).encode())


def _hash(path: Path) -> str:
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(MIB):
            hasher.update(chunk)
    return hasher.hexdigest()
