"""Opens a text file of any size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from reame.config.text import find_encoding
from reame.errors import ConfigError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Lines end in LF. A stray byte becomes a surrogate, so that only its own row need fail."""
    refusal = ConfigError("The input is not text in UTF-8, UTF-16 or Windows-1252.")
    if (encoding := find_encoding(path)) is None:
        raise refusal
    try:
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            yield file
    except UnicodeDecodeError:
        raise refusal from None
