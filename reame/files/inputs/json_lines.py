"""JSON Lines, and a JSON array of objects."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from reame.errors import ConfigError
from reame.files.inputs.delimited import STRAY_BYTE
from reame.files.inputs.header import FENCE
from reame.files.rows import Row, check_columns, column_key, parse_json

_OPENING = re.compile(r"\ufeff?\s*(```\w*\s*)?")


def is_json(file: TextIO) -> bool:
    file.seek(0)
    return "".join(_unfenced(file.read(1000)).split()).startswith(('{"', '[{"'))


def read(file: TextIO, wanted: Sequence[str], longest: int = -1) -> Iterator[Row]:
    """Rows need not have the same keys, so a column is unknown only when none has had it."""
    names: dict[str, Any] = {}
    first_error = ""
    for row in _rows(file, longest):
        names.update(row.fields)
        first_error = first_error or row.error
        yield row
    if names:
        check_columns(wanted, {column_key(name): name for name in names}.values())
    elif first_error:
        raise ConfigError(f"No line of the input is a JSON object. {first_error}")


def _rows(file: TextIO, longest: int) -> Iterator[Row]:
    if (items := _whole(file, longest)) is not None:
        yield from (_row(item, f"Item {number}") for number, item in enumerate(items, start=1))
        return
    file.seek(0)
    for number, line in enumerate(iter(lambda: file.readline(longest), ""), start=1):
        if len(line) == longest:
            raise ConfigError(f"Line {number} reaches the limit of {longest:,} characters.")
        line = line.strip().removeprefix("\ufeff")  # Files that were joined each bring their mark.
        if not line or FENCE.fullmatch(line):
            continue
        try:
            row = _row(parse_json(line), f"Line {number}")
        except (ValueError, RecursionError) as error:
            row = Row({}, f"Line {number} is not JSON: {getattr(error, 'msg', error)}.")
        is_sound = line.isascii() or not STRAY_BYTE.search(line)
        yield row if is_sound else Row(row.fields, f"Line {number} is not valid {file.encoding}.")


def _whole(file: TextIO, longest: int) -> list[Any] | None:
    """An array, or an object over several lines. One that is broken would give only scraps as lines."""
    file.seek(0)
    if not re.match(r"\[|\{\s*\n", _unfenced(start := file.read(1000))):
        return None
    if len(rest := file.read(longest)) == longest:
        raise ConfigError(f"Beyond {longest:,} characters, it must have one JSON object on each line.")
    text = _unfenced(start + rest).rstrip().removesuffix("```")
    try:
        return value if isinstance(value := parse_json(text), list) else [value]
    except (ValueError, RecursionError) as error:
        if re.match(r"\[\s*\{", text) and getattr(error, "msg", "") != "Extra data":
            raise ConfigError(f"The input's JSON array cannot be read: {error}.") from None
    return None


def _unfenced(text: str) -> str:
    return _OPENING.sub("", text, count=1)


def _row(value: object, place: str) -> Row:
    return Row(value) if isinstance(value, dict) else Row({}, f"{place} is not a JSON object.")
