"""Writes records as JSON Lines, CSV or TSV. A file appears whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from reame.config.private_files import sync
from reame.errors import ConfigError
from reame.files.rows import Json

JSON_LINES = (".jsonl", ".ndjson")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# Spreadsheets skip spaces before a formula, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# A spreadsheet may split at any of these, whichever the file means, and so start a cell inside ours.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')
_NUMBER = re.compile(r"[+-]\d+([.,]\d+)*([eE][+-]?\d+)?")


def check_writable(path: Path) -> None:
    """Refuses now what would otherwise fail in the morning."""
    if path.suffix.lower() not in (*JSON_LINES, *_SEPARATORS):
        raise ConfigError(f"{path} must end in .csv, .tsv or .jsonl, which says what to write.")
    real = path.resolve()
    if not real.parent.is_dir():
        raise ConfigError(f"Cannot write {path}: its folder does not exist.")
    if not os.access(real.parent, os.W_OK) or (real.exists() and not real.is_file()):
        raise ConfigError(f"Cannot write {path}: it must be a file in a writable folder.")


@contextmanager
def writing(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Json], object]]:
    separator, real = _SEPARATORS.get(path.suffix.lower()), path.resolve()
    draft = real.with_name(f".{real.name}.new")
    encoding = "utf-8-sig" if separator else "utf-8"  # Without the mark, Excel garbles every accent.
    try:
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            with suppress(OSError):
                shutil.copymode(real, draft)
            if separator:
                file.write(_line(columns, separator))
                yield lambda record: file.write(_line(map(record.get, columns), separator))
            else:
                yield lambda record: file.write(json_line(record))
        sync(draft)
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)


def json_line(record: Json) -> str:
    """What some readers take for the end of a line is escaped."""
    text = json.dumps(record, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029]", lambda end: f"\\u{ord(end[0]):04x}", text) + "\n"


def _line(values: Iterable[object], separator: str) -> str:
    return separator.join(_quoted(_cell(value)) for value in values) + "\r\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cell(value: object) -> str:
    if value is None or value == []:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
