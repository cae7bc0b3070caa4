"""Turns bytes into text. chardet names their encoding."""

import codecs
import re

from reame.errors import ConfigError, RequestError

# What offices save. Every further candidate would make short files harder to tell.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp932", "cp949", "big5hkscs", "euc_jis_2004", "gb18030"),
    *("cp1250", "cp1252", "cp1254", "cp1257", "cp1258"),
)
# Their words hold no ASCII. Offered for a file without such a word, they make Italian's "è" a Russian word.
_OTHER_ALPHABETS = ("cp874", "cp1251", "cp1253", "cp1255", "cp1256")
_WORD_WITHOUT_ASCII = re.compile(rb"[\xa1-\xff]{3}")
_LINE = re.compile(rb"[^\r\n]+")
# chardet scores no more than this, from the start of what it is given.
_SCORED_BYTES = 16 << 10
# So much of the start settles a lone accent, and does not outweigh a few lines of another language.
_START_BYTES = 256


def find_encoding(data: bytes) -> str:
    import chardet

    data = _telling_lines(data)
    has_such_words = not data.isascii() and _WORD_WITHOUT_ASCII.search(data)
    candidates = _CANDIDATES + (_OTHER_ALPHABETS if has_such_words else ())
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=candidates, compat_names=False)
    if found["encoding"] is None:
        raise RequestError("It is not text, or it has too many control characters.")
    if not is_unicode(found["encoding"]) and _is_damaged_utf8(data):
        raise RequestError(
            "It is UTF-8 with a stray byte. Save it again or, if it is a table, give --encoding utf-8."
        )
    return found["encoding"]


def _telling_lines(data: bytes) -> bytes:
    """A long text without its lines of ASCII, which every encoding reads alike. UTF-16 has NULs."""
    if len(data) <= _SCORED_BYTES or data.isascii() or b"\0" in data:
        return data
    kept = bytearray()
    for line in _LINE.finditer(data):
        if line.start() < _START_BYTES or not line[0].isascii():
            kept += b"\n" + line[0] if kept else line[0]
            if len(kept) > _SCORED_BYTES and line.start() >= _START_BYTES:
                break
    return bytes(kept)


def _is_damaged_utf8(data: bytes) -> bool:
    """Read in a code page, each of its accents would become two wrong letters."""
    valid = data.decode("utf-8", "ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) > len(data) - len(valid.encode())


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """The text without its byte-order mark."""
    encoding = encoding or find_encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise RequestError(f"It is not valid {encoding}.") from None


def check_encoding(name: str) -> str:
    """The codec's own name for what a user typed."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ConfigError(f"There is no encoding {name!r}. Give one such as utf-8 or windows-1250.") from None
    return codecs.lookup(name).name


def is_unicode(encoding: str) -> bool:
    return encoding.startswith(("utf", "ascii"))


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
