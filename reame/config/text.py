"""Turns bytes into text. chardet names their encoding."""

import codecs
import io
import re
from typing import IO

from reame.errors import ConfigError, RequestError

# What offices save. Every further candidate would make short files harder to tell.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp932", "cp949", "big5hkscs", "euc_jis_2004", "gb18030"),
    *(f"cp{page}" for page in range(1250, 1259)),
)
# Windows-1252 is far more common than the other code pages. Without a head start, short Western files are
# often taken for one of those, and Italian for Russian.
_PRIOR = {"cp1252": 2.5}
_SAMPLE_BYTES = 1 << 16
# Cut only at bytes that are never part of an East Asian character.
_WORD = re.compile(rb"(?<![0-9@-\xff])[0-9@-\x7f]*[\x80-\xff][0-9@-\xff]*")
_NOT_WORDS = re.compile(rb"\A(\xff\xfe|\xfe\xff|\xef\xbb\xbf)|[\0-\x08]")
_DECLARATION = re.compile(rb"<meta[^<>]{0,100}charset[^<>]{0,100}>", re.IGNORECASE)


def find_encoding(file: IO[bytes]) -> str:
    """Judges the whole file, in flat memory."""
    import chardet

    sample = _sample(file)
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_CANDIDATES, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _PRIOR.get(guess["encoding"] or "", 1))
    if (encoding := best["encoding"]) is None:
        raise RequestError("It is not text.")
    return (
        "utf-8"
        if encoding == "ascii" or (not is_unicode(encoding) and _is_damaged_utf8(sample))
        else encoding
    )


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """The text without its byte-order mark."""
    encoding = encoding or find_encoding(io.BytesIO(data))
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


def _sample(file: IO[bytes]) -> bytes:
    """chardet weighs only the start of what it is given, so it gets just the words that are not ASCII.

    UTF-16 and binary data have no such words, and show in their first bytes.
    """
    chunk = file.read(_SAMPLE_BYTES)
    if _NOT_WORDS.search(chunk):
        return chunk
    sample = b"".join(_DECLARATION.findall(chunk))
    while chunk and len(sample) < _SAMPLE_BYTES:
        chunk += file.readline(_SAMPLE_BYTES)
        if not chunk.isascii():
            sample += b"".join(word + b" " for word in _WORD.findall(chunk))
        chunk = file.read(_SAMPLE_BYTES)
    return sample


def _is_damaged_utf8(sample: bytes) -> bool:
    """Read in a code page, one stray byte would garble every accent of the file."""
    beyond_ascii = re.sub(r"[\0-\x7f]+", "", sample.decode(errors="replace"))
    return 3 * beyond_ascii.count("\ufffd") < len(beyond_ascii)
