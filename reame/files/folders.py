"""Finds and reads users' text files, and names the tags by which they are forgotten."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from reame.config.text import decode_text
from reame.errors import RequestError

# More than any context holds. It stops a model that lies among the documents from being read whole.
MOST_BYTES = 8 << 20


def find_files(path: Path, refuse: Callable[[Path, str], None]) -> Iterator[Path]:
    """The path itself or, for a folder, the files at any depth in it that are not hidden."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is out of reach)
        yield path
        return
    found = False
    for folder, folders, names in os.walk(path, onerror=lambda e: refuse(e.filename, f"{e.strerror}.")):
        folders[:] = _visible(folders)
        for file in (Path(folder, name) for name in _visible(names)):
            found = True
            if os.path.isfile(file):  # noqa: PTH113
                yield file
            else:  # Opening a pipe would wait for ever.
                refuse(file, "It is not a regular file.")
    if not found:
        refuse(path, "The folder holds no files.")


def read_document(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise RequestError(f"{error.strerror}.") from error
    if len(data) > MOST_BYTES:
        raise RequestError(f"It is over the limit of {MOST_BYTES >> 20} MiB.")
    if (text := decode_text(data)) is None:
        raise RequestError("It is not text in UTF-8, UTF-16 or Windows-1252.")
    if not text.strip():
        raise RequestError("It is empty.")
    return text


def path_tags(path: str | Path) -> list[str]:
    """The absolute path with links followed, which every spelling leads to, and with links left as they are,
    which still works once a link is gone."""
    path = os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    spellings = (os.path.realpath(path), os.path.abspath(path))  # noqa: PTH100
    return list(dict.fromkeys(os.fsencode(each).decode(errors="backslashreplace") for each in spellings))


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
