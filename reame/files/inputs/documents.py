"""A folder of text files and PDFs. Each is a row, with the columns `file` and `text`."""

import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from reame.config.text import with_line_feeds
from reame.errors import RequestError
from reame.files.folders import find_files, read_document
from reame.files.rows import Row, check_columns


def read(path: Path, wanted: Sequence[str], skip: Collection[Path]) -> Iterator[Row]:
    check_columns(wanted, ["file", "text"])
    refused: list[Row] = []

    def named(file: Path) -> dict[str, str]:
        return {"file": path.name if file == path else file.relative_to(path).as_posix()}

    def refuse(file: Path, reason: str) -> None:
        refused.append(Row(named(Path(file)), reason))

    for file in find_files(path, refuse):
        yield from refused
        refused.clear()
        if file.resolve() not in skip:
            try:
                text = _read_pdf(file) if is_pdf(file) else read_document(file)
                yield Row(named(file), content={"text": with_line_feeds(text)})
            except RequestError as error:
                refuse(file, str(error))
    yield from refused


def is_pdf(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(5) == b"%PDF-" or path.suffix.lower() == ".pdf"
    except OSError:
        return False


def _read_pdf(path: Path) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It reports every flaw that it gets past.
    try:
        with pypdf.PdfReader(path) as pdf:
            pages = [page.extract_text().strip() for page in pdf.pages]
            scans = [n for n, text in enumerate(pages, start=1) if not text and len(pdf.pages[n - 1].images)]
    except pypdf.errors.FileNotDecryptedError:
        raise RequestError("The PDF needs a password.") from None
    except Exception as error:  # A damaged PDF raises whatever its parser runs into.
        raise RequestError(f"The PDF cannot be read: {error}.") from error
    if not any(pages):
        raise RequestError("The PDF has no text. If it is a scan, run OCR on it first.")
    if scans:
        raise RequestError(f"Page {scans[0]} of the PDF is a picture with no text. Run OCR on it first.")
    return "\n\n".join(filter(None, pages))
