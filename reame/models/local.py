"""GGUF files on this machine."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reame.errors import ModelError

_PART = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<count>(?!00000)\d{5})\.gguf")


@dataclass(frozen=True)
class LocalModel:
    name: str
    """The catalog name, the repository or the file's stem."""
    path: Path
    """The GGUF, or its first part."""
    parts: tuple[Path, ...]
    drafter: Path | None = None
    """The MTP head that was pulled along with it."""


def split_name(name: str) -> tuple[str, list[str]]:
    """A GGUF's stem and the names of all its parts, from the name of any one."""
    if match := _PART.fullmatch(name):
        stem, count = match["stem"], int(match["count"])
        return stem, [f"{stem}-{part:05}-of-{count:05}.gguf" for part in range(1, count + 1)]
    return name.removesuffix(".gguf"), [name]


def looks_like_path(model: str) -> bool:
    """By its spelling alone, whether or not the file exists."""
    return model.lower().endswith(".gguf") or model.startswith(("/", ".", "~"))


def open_local(path: Path) -> LocalModel:
    if path.is_dir():
        raise ModelError(f"{path} is a directory; name a GGUF file")
    if not path.exists():
        raise ModelError(f"{path} does not exist")
    stem, names = split_name(path.name)
    parts = tuple(path.absolute().with_name(name) for name in names)
    for part in parts:
        if not part.exists():
            raise ModelError(f"{part} is missing: the model is split into {len(parts)} parts")
        if not is_gguf(part):
            raise ModelError(f"{part} is not a GGUF file")
    return LocalModel(stem, parts[0], parts)


def is_gguf(path: Path) -> bool:
    if not path.is_file():  # Opening a pipe would block.
        return False
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


@contextmanager
def blaming(model: LocalModel) -> Iterator[None]:
    """Turns a failure to read or run it into an error that names its file."""
    try:
        yield
    except (RuntimeError, ValueError, MemoryError, OSError) as error:
        raise ModelError(f"Cannot load {model.path}: {str(error).rstrip('.')}.") from error
