"""The text of a document, as a person would read it."""

import io
import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Protocol

from reame.config.text import decode_text, find_encoding, is_unicode, with_line_feeds
from reame.errors import RequestError
from reame.files import limits
from reame.files.documents.extract import extract
from reame.files.documents.layout import Doubt
from reame.files.documents.ocr import Recognised
from reame.files.formats import Format, format_of
from reame.files.isolation import Isolation

log = logging.getLogger("reame")


class Document(NamedTuple):
    text: str
    doubt: str = ""
    """What of it could not be read."""
    is_scan: bool = False
    """Whether any of it took OCR."""


class Scans(Protocol):
    """Keeps what OCR has read from one run to the next."""

    def get(self, path: Path, data: bytes) -> Document | None: ...

    def put(self, path: Path, data: bytes, document: Document) -> None: ...


class DocumentReader:
    """Every failure is a RequestError, whose message calls the file "it". Close the reader after use."""

    def __init__(
        self,
        encoding: str | None = None,
        note: Callable[[str], None] = log.warning,
        *,
        keeps_line_endings: bool = False,
        scans: Scans | None = None,
    ) -> None:
        self._encoding = encoding
        self._note = note
        self._keeps_line_endings = keeps_line_endings
        self._scans = scans
        self._isolation = Isolation()

    def read(self, path: Path) -> Document:
        data = read_bytes(path, limits.DOCUMENT_BYTES)
        if self._scans and (kept := self._scans.get(path, data)):
            return kept
        document = self.parse(data, str(path))
        if not document.text.strip():
            raise RequestError("It is empty.")
        if self._scans and document.is_scan and not document.doubt:  # A doubt is to be told in every run.
            self._scans.put(path, data, document)
        return document

    def parse(self, data: bytes, name: str) -> Document:
        limits.check_size(len(data), limits.DOCUMENT_BYTES, "It")
        format, encoding = format_of(io.BytesIO(data), name), self._encoding
        if format in (Format.TEXT, Format.HTML) and encoding is None:
            encoding = find_encoding(data)
            if not is_unicode(encoding):
                self._note(encoding_note(name, encoding))
        if format is Format.TEXT:
            limits.check_size(len(data), limits.TEXT_BYTES, "It")
            text = decode_text(data, encoding)
            return Document(text if self._keeps_line_endings else with_line_feeds(text))
        parts, doubts, size, is_scan = [], [], 0, False
        with closing(self._isolation.run(extract, data, name, encoding)) as found:
            for part in found:
                is_scan |= isinstance(part, Recognised)
                if isinstance(part, Doubt):
                    doubts.append(part.why)
                elif part.strip():
                    parts.append(part.strip("\n"))
                    limits.check_size(size := size + len(part), limits.TEXT_BYTES, "Its text")
        if doubts:
            self._note(f"{name}: {' '.join(doubts)}")
        text = with_line_feeds("\n\n".join(parts)).replace("\0", "")
        if not parts:
            raise RequestError("It has no text.")
        return Document(text.encode(errors="replace").decode(), " ".join(doubts), is_scan)

    def close(self) -> None:
        self._isolation.close()


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        limits.check_size(path.stat().st_size, limit, "It")
        with path.open("rb") as file:
            data = file.read() if path.is_file() else file.read(limit + 1)  # A pipe has no size.
    except OSError as error:
        raise RequestError(f"{error.strerror}.") from error
    limits.check_size(len(data), limit, "It")
    return data


def encoding_note(name: object, encoding: str) -> str:
    shown = f"Windows-{encoding[2:]} ({encoding})" if encoding.startswith("cp125") else encoding
    return f"Reading {name} as {shown}. If letters come out wrong, give --encoding."
