"""The settings that change answers, as Reame first chose them for a model on this host."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reame.config.home import private_directory
from reame.config.private_files import replace_durably
from reame.host.cgroups import read_text
from reame.host.tuning import cpu_name, file_about, sizes_of

_VERSION = 1
_CHOSEN_FROM = {"kv_cache_type": ("f16", "q8_0"), "kernels": ("auto", "stock")}


class Choices:
    """Unlike the threads, they do not follow the limits on CPUs or memory: a restart would change answers."""

    def __init__(self, parts: Iterable[Path]) -> None:
        self._path = file_about("choices", [cpu_name(), sizes_of(parts)])

    def recall(self) -> dict[str, str]:
        """By the setting's name. A file that is damaged, or of another version, is as good as none."""
        with suppress(ValueError, TypeError, KeyError):
            stored = json.loads(read_text(self._path))
            if stored["version"] == _VERSION:
                return {
                    name: stored[name] for name, known in _CHOSEN_FROM.items() if stored.get(name) in known
                }
        return {}

    def keep(self, name: str, value: str) -> None:
        """Unless that setting has been chosen before. Raises `OSError`."""
        if name not in (kept := self.recall()):
            private_directory(self._path.parent)
            replace_durably(
                self._path, f"{json.dumps({'version': _VERSION, **kept, name: value})}\n".encode()
            )
