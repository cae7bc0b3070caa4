"""Reads an INI file as people and their editors write one.

configparser does not fit: it joins an indented key to the value above, loses line numbers, and quotes a bad
line in its error, where that line may hold the API key.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reame.config.text import decode_text, with_line_feeds
from reame.errors import ConfigError, RequestError

# Far more than any settings need. It stops a model that was given by mistake from being read whole.
_MOST_BYTES = 1 << 20

_COMMENT = r"\s*(?:[#;].*)?"
_SECTION = re.compile(rf"\[\s*([^\]]*?)\s*\]{_COMMENT}")
_ASSIGNMENT = re.compile(r"([\w.-]+)\s*[=:]\s*(.*)")
_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u2018": "\u2019"}


@dataclass(frozen=True)
class Assignment:
    section: str
    key: str
    value: str
    where: str
    """The file and the line, for messages."""
    heading: str
    """The section as it is written."""


def read_ini(path: Path) -> Iterator[Assignment]:
    """Yield the file's entries in order, with sections and keys in lower case."""
    heading = ""
    for number, line in enumerate(with_line_feeds(_read_text(path)).split("\n"), start=1):
        where = f"{path}, line {number}"
        line = line.strip()
        if re.fullmatch(_COMMENT, line):
            continue
        if header := _SECTION.fullmatch(line):
            heading = header[1]
        elif assignment := _ASSIGNMENT.fullmatch(line):
            key = assignment[1].lower().replace("-", "_")
            yield Assignment(heading.lower(), key, _value(assignment[2], where), where, heading)
        else:
            raise ConfigError(f"{where}: expected '[section]', 'key = value' or a comment after '#'.")


def _value(text: str, where: str) -> str:
    if closing := _QUOTES.get(text[:1]):
        quoted = re.fullmatch(rf".([^{closing}]*){closing}{_COMMENT}", text)
        if not quoted:
            raise ConfigError(f"{where}: a value that starts with a quote must end with the matching one.")
        return quoted[1]
    # Reading "api_key = #x7Yq" as an empty value would open the server to everyone.
    if re.fullmatch(r"[#;]\S+", text):
        raise ConfigError(f"{where}: put a space after '{text[0]}' for a comment, or quotes around a value.")
    return re.split(r"(?:^|\s)[#;]", text, maxsplit=1)[0].rstrip()


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read the settings in {path}: {error.strerror}.") from error
    with suppress(RequestError):
        if len(data) <= _MOST_BYTES:
            return decode_text(data)
    raise ConfigError(f"{path} is not an INI file.")
