"""Decodes a text file as people and their editors save one."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
# Almost any bytes decode in these encodings, so the result has to look like text.
_GUESSES = ("utf-16-le", "utf-16-be", "cp1252")
# Of compressed data, one byte in ten is unprintable.
_UNPRINTABLE_SHARE = 0.03
_CHUNK_BYTES = 1 << 16
_STRAY = re.compile(r"[\udc80-\udcff]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def decode_text(data: bytes) -> str | None:
    """Return the text without its byte-order mark, or None when the data is binary or damaged."""
    if (encoding := _marked(data) or _unmarked(data, [data])) is None:
        return None
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    return None if _is_binary(text, encoding) else text


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def find_encoding(path: Path) -> str | None:
    """Finds it as `decode_text` does, but in flat memory. A few stray bytes are left to the file's reader."""
    with path.open("rb") as file:
        head = file.read(_CHUNK_BYTES)
        file.seek(0)
        encoding = _marked(head) or _unmarked(head, iter(lambda: file.read(_CHUNK_BYTES), b""))
    if encoding is None:
        return None
    text = head.decode(encoding, "replace")
    return encoding if len(_UNPRINTABLE.findall(text)) <= _UNPRINTABLE_SHARE * len(text) else None


def _marked(head: bytes) -> str | None:
    return next((encoding for encoding, marks in _MARKS.items() if head.startswith(marks)), None)


def _unmarked(head: bytes, chunks: Iterable[bytes]) -> str | None:
    if head.startswith(b"%PDF-"):  # Some hold nothing but ASCII.
        return None
    if 0 in head[:2]:  # UTF-16 without its mark: the first character is Latin, so half of it is zero.
        return "utf-16-le" if head[0] else "utf-16-be"
    return "utf-8" if _is_mostly_utf8(chunks) else "cp1252"


def _is_binary(text: str, encoding: str) -> bool:
    return "\0" in text or (encoding in _GUESSES and _UNPRINTABLE.search(text) is not None)


def _is_mostly_utf8(chunks: Iterable[bytes]) -> bool:
    """One stray byte must not turn every accent of a UTF-8 file into two wrong letters."""
    beyond_ascii = strays = 0
    for text in codecs.iterdecode(chunks, "utf-8", "surrogateescape"):
        beyond_ascii += len(text) - len(text.encode("ascii", errors="ignore"))
        strays += len(_STRAY.findall(text))
    return not strays or beyond_ascii > 2 * strays
