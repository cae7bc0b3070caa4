"""Reads the file that `--schema` names."""

import json
from pathlib import Path
from typing import Any

from reame.config.text import decode_text, with_line_feeds
from reame.errors import ConfigError, RequestError
from reame.files import limits


def read_schema(path: Path) -> dict[str, Any]:
    """The schema, once it is known that it can be enforced."""
    from reame.files.documents import read_bytes
    from reame.request.constraints import check_schema
    from reame.request.options import Options

    try:
        schema = _parse(decode_text(read_bytes(path, limits.TEXT_BYTES)))
        check_schema(Options.parse({"schema": schema}))
    except RequestError as error:
        raise ConfigError(f"--schema {path}: {error}") from error
    return schema


def _parse(text: str) -> dict[str, Any]:
    if not text.strip():
        raise RequestError("It is empty.")
    try:
        schema = json.loads(with_line_feeds(text), object_pairs_hook=_without_repeats)
    except RequestError:
        raise
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        found = error.doc[error.pos :].partition("\n")[0][:20]
        where = f"at {found!r}" if found else "at the end of the line"
        raise RequestError(f"It is not JSON ({place}). {error.msg.removesuffix(' at')} {where}.") from error
    except (RecursionError, ValueError) as error:
        raise RequestError("It is nested too deeply, or holds too long a number.") from error
    if not isinstance(schema, dict):
        raise RequestError("It must hold a JSON object.")
    # No keyword is called "schema", so the wrapper would be taken for a schema that allows anything.
    if "schema" in schema or "json_schema" in schema:
        raise RequestError("It holds a response_format. Keep only the object under 'schema'.")
    return schema


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise RequestError(f"The key {key!r} has two values in one object.")
        found[key] = value
    return found
