"""Reads any kind of input as a stream of rows."""

import logging
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TextIO

from reame.config.text import find_encoding, is_unicode
from reame.errors import ConfigError, RequestError
from reame.files import limits
from reame.files.documents import DocumentReader, Scans, encoding_note
from reame.files.folders import find_files
from reame.files.formats import WORKBOOKS, Format, format_of
from reame.files.inputs import delimited, html_table, json_lines, workbook
from reame.files.inputs.delimited import Dialect
from reame.files.inputs.table import Table
from reame.files.rows import Row, check_columns, matching

log = logging.getLogger("reame")

_DOCUMENT_COLUMNS = ("file", "text")
_JSON = (".jsonl", ".ndjson", ".json")
_PROSE = (".txt", ".md", ".rst", ".text")
_TABLES = (".xls", ".xlsx", ".csv")
_PIECE_BYTES = 1 << 16


@dataclass
class Input:
    """A table, a file of JSON, a document or a folder of documents."""

    path: Path
    wanted: Sequence[str] = ()
    """Columns that must exist. They show which sheet is meant, and which row is the header."""
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    """The header's line. All below it are then rows, whatever they look like."""
    skip: Collection[Path] = ()
    """A folder is read without these."""
    note: Callable[[str], None] = log.warning
    """Is told what was taken for the header, and what was skipped."""
    scans: Scans | None = None
    dialect: Dialect | None = field(default=None, init=False)
    """Of a table, once reading has begun. Its cells are all text, also those that spell numbers."""

    def rows(self) -> Generator[Row, None, None]:
        with self._explaining():
            if self.sheet is not None and (self.holds_documents or self._format not in WORKBOOKS):
                raise ConfigError(f"--sheet has no effect, since {self.path} is no workbook.")
            if self.holds_documents:
                yield from self._documents()
            elif self._format in WORKBOOKS:
                self.dialect = Dialect()
                records = workbook.records(self.path, self._format, self.wanted, self.sheet, self.note)
                yield from self._table(is_sheet=True).rows(records)
            else:
                with self._open() as file:
                    if not is_unicode(file.encoding) and self.encoding is None:
                        self.note(encoding_note(self.path, file.encoding))
                    yield from self._text_rows(file)

    @cached_property
    def holds_documents(self) -> bool:
        if self.path.is_dir():
            return True
        with self._explaining():
            if self._format is Format.TEXT:
                return self.header is None and self._suffix in _PROSE and self._is_prose()
            if self._format is Format.HTML:
                return self._suffix not in _TABLES and self._wants_document()
            return self._format not in WORKBOOKS

    @cached_property
    def _format(self) -> Format:
        if not self.path.is_file():  # A pipe could be neither read twice nor resumed.
            problem = "is not a file or a folder" if self.path.exists() else "does not exist"
            raise ConfigError(f"{self.path} {problem}.")
        with self.path.open("rb") as file:
            return format_of(file, self.path.name)

    @cached_property
    def _encoding(self) -> str:
        return self.encoding or _encoding_of(self.path)

    @property
    def _suffix(self) -> str:
        return self.path.suffix.lower()

    def _wants_document(self) -> bool:
        return all(matching(name, _DOCUMENT_COLUMNS) for name in self.wanted)

    def _is_prose(self) -> bool:
        """Tables are exported under such names too."""
        with self._open() as file:
            if json_lines.is_json(file) or not self._wants_document():
                return False
            header = delimited.find_dialect(file, self.wanted)[1]
        if self.wanted:
            return header.found < len(self.wanted)
        is_sentence = any(title.count(" ") > 3 or not title.strip() for title in header.titles)
        return len(header.titles) < 2 or header.agreement < 0.9 or is_sentence or header.start > 0

    def _text_rows(self, file: TextIO) -> Iterator[Row]:
        if self._format is Format.HTML:
            self.dialect = Dialect()
            return self._table(is_sheet=True).rows(html_table.records(file))
        if self._suffix in _JSON or json_lines.is_json(file):
            return json_lines.read(file, self.wanted)
        self.dialect = delimited.find_dialect(file, self.wanted)[0]
        return self._table(is_sheet=False).rows(delimited.records(file, self.dialect.separator))

    def _table(self, *, is_sheet: bool) -> Table:
        return Table(self.wanted, self.note, header_line=self.header, is_sheet=is_sheet)

    def _documents(self) -> Iterator[Row]:
        if self.header is not None:
            raise ConfigError(f"--header has no effect, since {self.path} is no table.")
        check_columns(self.wanted, _DOCUMENT_COLUMNS)
        refused: list[Row] = []

        def named(file: Path) -> dict[str, str]:
            return {"file": self.path.name if file == self.path else file.relative_to(self.path).as_posix()}

        def refuse(file: Path, reason: str) -> None:
            refused.append(Row(named(Path(file)), reason))

        with closing(DocumentReader(self.encoding, self.note, scans=self.scans)) as reader:
            for file in find_files(self.path, refuse, self.note):
                yield from refused
                refused.clear()
                if file.resolve() not in self.skip:
                    try:
                        document = reader.read(file)
                    except RequestError as error:
                        refuse(file, str(error))
                    else:
                        yield Row(named(file), content={"text": document.text}, doubt=document.doubt)
        yield from refused

    def _open(self) -> TextIO:
        return _open_text(self.path, self._encoding)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except RequestError as error:
            raise ConfigError(f"{self.path}: {error}") from None
        except UnicodeError as error:
            encoding = getattr(error, "encoding", self.encoding)
            raise ConfigError(f"{self.path}: It is not valid {encoding}. --encoding names another.") from None


def read_rows(path: Path, wanted: Sequence[str] = ()) -> Iterator[Row]:
    return Input(path, wanted).rows()


def read_json_lines(path: Path, longest: int = -1) -> Iterator[Row]:
    """For an upload, which can be nothing else. If `longest` is given, no longer text is parsed."""
    try:
        with _open_text(path, find_encoding(_telling_part(path))) as file:
            yield from json_lines.read(file, [], longest)
    except (RequestError, UnicodeError):
        raise ConfigError("The input is not text in one encoding.") from None


def _telling_part(path: Path) -> bytes:
    """From where it stops being ASCII. To judge the whole would hold up a server for seconds."""
    with path.open("rb") as file:
        for piece in iter(partial(file.read, _PIECE_BYTES), b""):
            if not piece.isascii():
                return piece + file.read(4 * _PIECE_BYTES)
        file.seek(0)
        return file.read(_PIECE_BYTES)


def _encoding_of(path: Path) -> str:
    if 2 * path.stat().st_size > limits.MEMORY_BYTES:  # chardet makes a copy.
        raise RequestError("It is too large for its encoding to be detected. Give --encoding.")
    return find_encoding(path.read_bytes())


def _open_text(path: Path, encoding: str) -> TextIO:
    """A stray byte becomes a surrogate, so that only its own row need fail."""
    return path.open(encoding=encoding, errors="surrogateescape", newline="")
