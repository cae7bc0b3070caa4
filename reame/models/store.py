"""The folder in which one repository's models are kept, and the record of which are complete."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from reame.config.home import home, private_directory
from reame.config.private_files import sync
from reame.errors import ModelError
from reame.models.selection import is_companion, preferred

_FORMAT = 1
DRAFTER = "drafter"
"""What a model's MTP head is recorded under. No quantisation is in lower case."""


@dataclass(frozen=True)
class _Pulled:
    revision: str
    sizes: dict[str, int]
    """By file name, in the order of the parts."""


class ModelStore:
    """Anyone may read. Whoever writes holds a lock on `lock_file`."""

    def __init__(self, repository: str) -> None:
        self.repository = repository
        self.folder = home() / "models" / repository.lower()  # The hub ignores case too.
        # No file from the hub has a name that starts with a dot.
        self.lock_file = self.folder / ".lock"
        self._record = self.folder / ".pulled.json"

    def find(self, quant: str | None) -> tuple[Path, ...] | None:
        """The parts of a complete model. With no `quant`, the best of those that are here."""
        intact = {
            name: pulled
            for name, pulled in self._read().items()
            # Earlier releases could record a draft head as the model.
            if self._is_intact(pulled) and (name == DRAFTER or not any(map(is_companion, pulled.sizes)))
        }
        pulled = intact.get(quant or preferred(intact) or min(intact.keys() - {DRAFTER}, default=""))
        return tuple(self.folder / name for name in pulled.sizes) if pulled else None

    def workspace(self, job: str) -> Path:
        """A folder for unfinished files, which the next attempt at the same job finds again."""
        return private_directory(self.folder / f".partial-{quote(job.lower(), safe='')}")

    def add(self, quant: str, revision: str, files: dict[str, Path]) -> tuple[Path, ...]:
        """Moves finished files to their final names, and only then records the model."""
        sizes = {name: source.stat().st_size for name, source in files.items()}
        for name, source in files.items():
            _publish(source, self.folder / name)
        models = self._read() | {quant: _Pulled(revision, sizes)}
        record = {"format": _FORMAT, "models": {name: asdict(pulled) for name, pulled in models.items()}}
        draft = self._record.with_suffix(".new")
        draft.write_text(json.dumps(record, indent=2))
        _publish(draft, self._record)
        return tuple(self.folder / name for name in files)

    def _read(self) -> dict[str, _Pulled]:
        try:
            record = json.loads(self._record.read_bytes())
            if record["format"] > _FORMAT:
                raise ModelError(f"{self.folder} was written by a newer Reame; upgrade, or delete the folder")
            return {
                name: _Pulled(entry["revision"], dict(entry["sizes"]))
                for name, entry in record["models"].items()
            }
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
            return {}  # The next pull writes it anew.

    def _is_intact(self, pulled: _Pulled) -> bool:
        sizes = {self.folder / name: size for name, size in pulled.sizes.items()}
        return bool(sizes) and all(path.is_file() and path.stat().st_size == sizes[path] for path in sizes)


def _publish(source: Path, target: Path) -> None:
    # Without the sync, a power cut could leave the new name on the disk and the content not.
    sync(source)
    private_directory(target.parent)
    source.replace(target)
