"""Finds users' files, and names the tags by which they are forgotten."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from reame.files.rows import listed

# Windows hides these by an attribute, which a copy loses. "~$" starts the lock of an open Office file.
_HIDDEN_STARTS = (".", "~$", "Thumbs.db", "desktop.ini")
_MOST_NAMED = 10


def find_files(
    path: Path, refuse: Callable[[Path, str], None], note: Callable[[str], None]
) -> Iterator[Path]:
    """The path itself or, for a folder, the files at any depth in it that are not hidden."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is out of reach)
        yield path
        return
    found = False
    left_out: list[str] = []
    for folder, folders, names in os.walk(path, onerror=lambda e: refuse(e.filename, f"{e.strerror}.")):
        hidden = {name for name in folders + names if name.startswith(_HIDDEN_STARTS)}
        hidden |= {name for name in folders if os.path.islink(Path(folder, name))}  # noqa: PTH114
        left_out += [
            str(Path(folder, name).relative_to(path)) for name in sorted(hidden) if not is_draft(name)
        ]
        folders[:] = sorted(set(folders) - hidden)
        for file in (Path(folder, name) for name in sorted(set(names) - hidden)):
            found = True
            if os.path.isfile(file):  # noqa: PTH113
                yield file
            else:  # Opening a pipe would wait for ever.
                refuse(file, "It is not a regular file.")
    if left_out:
        more = f" and {len(left_out) - _MOST_NAMED:,} more" * (len(left_out) > _MOST_NAMED)
        note(f"Skipped what is hidden or a linked folder: {listed(left_out[:_MOST_NAMED])}{more}.")
    if not found:
        refuse(path, "The folder holds no files.")


def draft_of(path: Path) -> Path:
    """Where a file is written before it takes its name."""
    return path.with_name(f".{path.name}.new")


def is_draft(name: str) -> bool:
    return name.startswith(".") and name.endswith(".new")


def path_tags(path: str | Path) -> list[str]:
    """The absolute path with links followed, which every spelling leads to, and with links left as they are,
    which still works once a link is gone."""
    path = os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    spellings = (os.path.realpath(path), os.path.abspath(path))  # noqa: PTH100
    return list(dict.fromkeys(os.fsencode(each).decode(errors="backslashreplace") for each in spellings))


def tags_within(folder: Path, file: str) -> tuple[str, ...]:
    """Of a folder's file, and of each folder between the two, which is forgotten with all its files."""
    return tuple(tag for place in [Path(file), *Path(file).parents][:-1] for tag in path_tags(folder / place))
