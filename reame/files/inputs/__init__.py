"""Reads any kind of input as a stream of rows. A file's kind is told by its content, as names mislead."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from reame.errors import ConfigError
from reame.files.inputs import delimited, documents, json_lines, workbook
from reame.files.inputs.text import open_text
from reame.files.rows import Row

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def read_rows(path: Path, wanted: Sequence[str], *, skip: Collection[Path] = ()) -> Iterator[Row]:
    """The `wanted` columns show which row is the header, and must exist. A folder is read without `skip`."""
    if holds_documents(path):
        return documents.read(path, wanted, skip)
    if _head(path) == _ZIP:
        return workbook.read(path, wanted)
    if _head(path) == _OLD_OFFICE:
        raise ConfigError(f"{path} is an old or encrypted Office file. Save it as xlsx or CSV.")
    return json_lines.read(path, wanted) if _is_json(path) else delimited.read(path, wanted)


def holds_documents(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and documents.is_pdf(path))


def _head(path: Path) -> bytes:
    if not path.is_file():  # A pipe could be neither read twice nor resumed.
        raise ConfigError(
            f"{path} is not a file or a folder." if path.exists() else f"{path} does not exist."
        )
    with path.open("rb") as file:
        return file.read(len(_ZIP))


def _is_json(path: Path) -> bool:
    with open_text(path) as file:
        start = "".join(file.read(1000).split())
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json") or start.startswith(('{"', '[{"'))
