"""Decodes a text file as people and their editors save one."""

import codecs
import re

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def decode_text(data: bytes) -> str | None:
    """Return the text without its byte-order mark, or None when the data is binary or damaged."""
    try:
        text = _decode(data)
    except UnicodeDecodeError:
        return None
    return None if text is None or "\0" in text else text


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str | None:
    for encoding, marks in _MARKS.items():
        if data.startswith(marks):
            return data.decode(encoding)
    if data.startswith(b"%PDF-"):  # Some hold nothing but ASCII.
        return None
    if 0 in data[:2]:  # UTF-16 without its mark: the first character is Latin, so half of it is zero.
        return _guess(data, "utf-16-le" if data[0] else "utf-16-be")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None if _is_mostly_utf8(data) else _guess(data, "cp1252")


def _guess(data: bytes, encoding: str) -> str | None:
    """Almost any bytes decode in these encodings, so the result has to look like text."""
    text = data.decode(encoding)
    return None if _UNPRINTABLE.search(text) else text


def _is_mostly_utf8(data: bytes) -> bool:
    """One stray byte must not turn every accent of a UTF-8 file into two wrong letters."""
    text = data.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    return beyond_ascii > 2 * text.count("\ufffd")
