"""E-mail: the headers that a person sees, the body, and the attachments."""

import base64
import email
import email.errors
import email.policy
import re
from collections.abc import Iterator
from contextlib import suppress
from email.header import decode_header
from email.message import Message
from typing import NamedTuple

from reame.config.text import decode_text
from reame.errors import RequestError
from reame.files.documents import html

_SHOWN_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_ENCODED_WORDS = re.compile(r"=\?[^?]+\?[bq]\?[^?]*\?=(\s*=\?[^?]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
# Programs declare the left one and write the right one, which has more letters.
_SUPERSETS = {"iso-8859-1": "cp1252", "us-ascii": None, "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
# A smaller picture within the body is a logo or an icon.
_SCREENSHOT_BYTES = 20_000


class Attachment(NamedTuple):
    name: str
    data: bytes
    encoding: str | None
    is_inline: bool


def parts(data: bytes, encoding: str | None) -> Iterator[str | Attachment]:
    """`encoding` is for text that declares none."""
    # The modern policy raises on many headers that mail programs show well.
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"))
    headers = [(name.title(), value) for name, value in message.raw_items()]
    yield "\n".join(
        f"{name}: {_header(value, encoding)}"
        for name in _SHOWN_HEADERS
        for each, value in headers
        if each == name
    )
    yield from _content(message, encoding)


def _content(part: Message, encoding: str | None) -> Iterator[str | Attachment]:
    kind, name = part.get_content_type(), _header(part.get_filename() or "", encoding)
    inner = [each for each in part.get_payload() if isinstance(each, Message)] if part.is_multipart() else []
    if kind == "message/rfc822" and inner:
        yield Attachment(name or "message.eml", _packed(part, inner[0]), None, is_inline=False)
    elif kind == "multipart/alternative":
        versions = [
            list(_content(each, encoding)) for each in inner if each.get_content_type() != "text/calendar"
        ]
        yield from max(versions, key=_wealth, default=[])
    elif part.is_multipart():
        for each in inner:
            yield from _content(each, encoding)
    elif not kind.endswith("-signature") and isinstance(data := part.get_payload(decode=True), bytes):
        is_attached = part.get_content_disposition() == "attachment"
        is_inline = kind.startswith("image/") and "Content-ID" in part and not is_attached
        charset = part.get_content_charset() or encoding
        if kind.startswith(("text/", "multipart/")) and not is_attached and not name:
            text = _decoded(data, charset)
            yield html.text_of(text) if kind == "text/html" else text.strip()
        elif kind.startswith("text/") and part.get_content_charset():
            yield Attachment(name or "text", _decoded(data, charset).encode(), "utf-8", is_inline)
        elif not is_inline or len(data) > _SCREENSHOT_BYTES:
            yield Attachment(name or kind, data, None, is_inline)


def _wealth(version: list[str | Attachment]) -> tuple[int, int]:
    """The plain version may be only a line that points to the other."""
    words = sum(len(re.findall(r"(?<!\S)\w+(?![\w:])", each)) for each in version if isinstance(each, str))
    return sum(isinstance(each, Attachment) for each in version), words


def _packed(part: Message, inner: Message) -> bytes:
    """Against the standard, some programs encode a message that they attach."""
    data = inner.as_bytes(policy=email.policy.compat32.clone(max_line_length=0))
    if str(part["Content-Transfer-Encoding"]).strip().lower() == "base64":
        return base64.b64decode(data + b"==")
    return data


def _header(value: str, encoding: str | None) -> str:
    if not value.isascii():
        with suppress(UnicodeError):
            value = _decoded(value.encode("ascii", "surrogateescape"), encoding)
    return " ".join(_ENCODED_WORDS.sub(lambda words: _words(words[0]), value).split())


def _words(encoded: str) -> str:
    try:
        pieces = decode_header(encoded)
    except email.errors.HeaderParseError:
        return encoded
    return "".join(each if isinstance(each, str) else _decoded(each, charset) for each, charset in pieces)


def _decoded(data: bytes, charset: str | None) -> str:
    """Mail often declares a charset that it does not keep to, or one that does not exist."""
    with suppress(RequestError, LookupError, ValueError):
        return decode_text(data, _SUPERSETS.get(charset or "", charset))
    return decode_text(data)
