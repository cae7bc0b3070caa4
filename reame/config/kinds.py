"""The kinds of value that a setting can hold.

A kind's `parse` takes text (from a flag, a variable or a file) or a Python value, and returns the value in
its one proper form, or None when it is not of that kind. `expected` completes "It must be ...".
"""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import urlsplit

_TRUE = frozenset({"true", "yes", "on", "1"})
_FALSE = frozenset({"false", "no", "off", "0"})
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw])")


class Kind(Protocol):
    @property
    def expected(self) -> str: ...

    def parse(self, value: object) -> object | None: ...


@dataclass(frozen=True)
class Integer:
    least: int
    most: int

    @property
    def expected(self) -> str:
        return f"a whole number from {self.least} to {self.most}"

    def parse(self, value: object) -> int | None:
        if isinstance(value, str) and re.fullmatch(r"\+?[0-9]{1,18}", value.strip()):
            value = int(value)
        if isinstance(value, int) and not isinstance(value, bool) and self.least <= value <= self.most:
            return value
        return None


class Boolean:
    expected = "true or false"

    def parse(self, value: object) -> bool | None:
        word = str(value).strip().lower()
        return word in _TRUE if word in _TRUE | _FALSE else None


class Choice:
    def __init__(self, *words: str) -> None:
        self.words = words
        self.expected = f"{', '.join(words[:-1])} or {words[-1]}"

    def parse(self, value: object) -> str | None:
        word = str(value).strip().lower()
        return word if word in self.words else None


class Switch(Choice):
    """A choice of two words, which true and false also select."""

    def __init__(self, on: str, off: str) -> None:
        super().__init__(on, off)
        self.expected = f"{on} (or true) or {off} (or false)"

    def parse(self, value: object) -> str | None:
        on = Boolean().parse(value)
        return super().parse(value) if on is None else self.words[0 if on else 1]


@dataclass(frozen=True)
class Word:
    """Text that has to travel in an HTTP header or a URL."""

    expected: str

    def parse(self, value: object) -> str | None:
        return value.strip() if isinstance(value, str) and re.fullmatch(r"[!-~]+", value.strip()) else None


class StoreAddress:
    expected = "an address such as `redis://HOST:PORT`, or `rediss://` for TLS"

    def parse(self, value: object) -> str | None:
        """Valkey's own names for the two schemes mean the same."""
        url = re.sub("^valkey(?=s?://)", "redis", value.strip()) if isinstance(value, str) else ""
        with suppress(ValueError):
            parts = urlsplit(url)
            if url.startswith(("redis://", "rediss://")) and parts.hostname and parts.port != 0:
                return url
        return None


class TenantName:
    """Kept in lower case. It is safe in a log line, a metric's label and a file's name."""

    expected = "a name of up to 64 letters, digits, dots, dashes and underscores"

    def parse(self, value: object) -> str | None:
        return name if re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", name := str(value).lower()) else None


@dataclass(frozen=True)
class Names:
    """A list, in lower case. As text, it has commas or spaces between its items. `*` stands for any."""

    pattern: str
    """What an item must match. Its first group is what is kept."""
    expected: str

    def parse(self, value: object) -> tuple[str, ...] | None:
        items = value.replace(",", " ").split() if isinstance(value, str) else value
        if not isinstance(items, list | tuple):
            return None
        found = [re.fullmatch(rf"\*|{self.pattern}", str(item).lower()) for item in items]
        names = tuple(each[1] or "*" for each in found if each)
        return names if names and len(names) == len(items) else None


class Duration:
    """Kept as seconds. Text needs a unit, since a bare 30 might mean days as well as seconds."""

    expected = "a number with s, m, h, d or w, such as 30d"

    def parse(self, value: object) -> float | None:
        if isinstance(value, str) and (found := _DURATION.fullmatch(value.strip().lower())):
            value = float(found[1]) * _SECONDS[found[2]]
        if isinstance(value, int | float) and not isinstance(value, bool) and 1 <= value < math.inf:
            return float(value)
        return None


@dataclass(frozen=True)
class Location:
    kind: Literal["file", "directory"]

    @property
    def expected(self) -> str:
        return f"the path of a {self.kind}"

    def parse(self, value: object) -> Path | None:
        text = _path_text(value)
        return None if text is None else Path(text)


class ModelName:
    expected = "a catalog name, a Hugging Face repository or the path of a GGUF file"

    def parse(self, value: object) -> str | None:
        return _path_text(value)


def _path_text(value: object) -> str | None:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        return None
    return os.path.expanduser(text)  # noqa: PTH111 (Path would drop the "./" that marks a local file)
