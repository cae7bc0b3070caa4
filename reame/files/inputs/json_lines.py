"""JSON Lines, and a JSON array of objects."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reame.errors import ConfigError
from reame.files.inputs.text import open_text
from reame.files.rows import Row, check_columns, column_key, parse_json


def read(path: Path, wanted: Sequence[str] = ()) -> Iterator[Row]:
    """Rows need not have the same keys, so a column is unknown only when none has had it."""
    columns: dict[str, str] = {}
    first_error = ""
    for row in _rows(path):
        columns.update((column_key(name), name) for name in row.fields)
        first_error = first_error or row.error
        yield row
    if columns:
        check_columns(wanted, columns.values())
    elif first_error:
        raise ConfigError(f"No line of the input is a JSON object. {first_error}")


def _rows(path: Path) -> Iterator[Row]:
    if (items := _array(path)) is not None:
        yield from (_row(item, f"Item {number}") for number, item in enumerate(items, start=1))
        return
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            if line := line.strip().removeprefix("\ufeff"):  # Files that were joined each bring their mark.
                try:
                    yield _row(parse_json(line), f"Line {number}")
                except (ValueError, RecursionError) as error:
                    yield Row({}, f"Line {number} is not JSON: {getattr(error, 'msg', error)}.")


def _array(path: Path) -> list[Any] | None:
    """Unlike lines, it has to be read whole. One that is broken would give only scraps as lines."""
    with open_text(path) as file:
        if not (start := file.read(1000)).lstrip().startswith("["):
            return None
        text = start + file.read()
    try:
        return list(parse_json(text))
    except (ValueError, RecursionError) as error:
        if re.match(r"\s*\[\s*\{", start) and getattr(error, "msg", "") != "Extra data":
            raise ConfigError(f"The input's JSON array cannot be read: {error}.") from None
    return None


def _row(value: object, place: str) -> Row:
    return Row(value) if isinstance(value, dict) else Row({}, f"{place} is not a JSON object.")
