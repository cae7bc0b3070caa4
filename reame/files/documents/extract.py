"""Hands a file to the parser of its format. All of this runs under `Isolation`."""

import io
from collections.abc import Iterator

from reame.config.text import decode_text
from reame.errors import ReameError
from reame.files import limits
from reame.files.documents import html, mail, ocr, word
from reame.files.documents.layout import Doubt
from reame.files.formats import Format, format_of
from reame.files.grid import GridRow
from reame.files.sheets import open_sheets


def extract(data: bytes, name: str, encoding: str | None, depth: int = 0) -> Iterator[str | Doubt]:
    """Its text in parts, such as pages."""
    match format := format_of(io.BytesIO(data), name):
        case Format.TEXT:
            yield decode_text(data, encoding)
        case Format.HTML:
            yield html.text_of(decode_text(data, encoding))
        case Format.PDF:
            from reame.files.documents import pdf  # Only the process that parses needs PDFium.

            yield from pdf.pages(data)
        case Format.PICTURE:
            yield from ocr.pages(data)
        case Format.WORD:
            yield from word.parts(data)
        case Format.MAIL:
            for part in mail.parts(data, encoding):
                yield from [part] if isinstance(part, str) else _attached(part, depth + 1)
        case _:
            for title, rows in open_sheets(io.BytesIO(data), format).items():
                yield from _sheet(title, rows())


def _sheet(title: str, rows: Iterator[GridRow]) -> Iterator[str | Doubt]:
    lines, size, flaws = [], 0, set[str]()
    for row in rows:
        flaws.update((row.flaws or {}).values())
        if line := "\t".join(row.cells).rstrip():
            lines.append(line)
            limits.check_size(size := size + len(line), limits.TEXT_BYTES, "Its text")
    yield "\n".join([f"Sheet: {title}", *lines]) if lines else ""
    yield from (Doubt(f"A cell of the sheet {title!r} {flaw}.") for flaw in sorted(flaws))


def _attached(attachment: mail.Attachment, depth: int) -> Iterator[str | Doubt]:
    """One that nobody could read leaves the message in doubt. A limit, or the lack of OCR, fails it."""
    if depth > limits.ATTACHMENT_DEPTH:
        raise limits.OverLimit(
            f"Its attachments are nested deeper than the limit of {limits.ATTACHMENT_DEPTH}."
        )
    yield f"Attachment: {attachment.name}"
    try:
        yield from extract(attachment.data, attachment.name, attachment.encoding, depth)
    except Exception as error:  # A damaged file raises whatever its parser runs into.
        why = str(error) if isinstance(error, ReameError) else "It is damaged."
        if isinstance(error, limits.OverLimit) or (
            isinstance(error, ocr.Missing) and not attachment.is_inline
        ):
            raise type(error)(why if depth > 1 else f"The attachment {attachment.name!r}: {why}") from None
        yield Doubt(f"The attachment {attachment.name!r} was not read. {why}")
