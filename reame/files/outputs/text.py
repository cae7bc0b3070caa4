"""CSV, TSV and JSON Lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import BinaryIO

from reame.files.outputs.cells import Style, Write, cell_text, escaped
from reame.files.rows import Json, dump_json

_LINE_ENDS = re.compile("[\x85\u2028\u2029]")


@contextmanager
def delimited(file: BinaryIO, columns: Sequence[str], style: Style) -> Iterator[Write]:
    separator, quotes_all = style.dialect
    # A spreadsheet may split at any of these, whichever the file means, and so start a cell inside ours.
    needs_quotes = re.compile(rf'[,;\t"\r\n{re.escape(separator)}]|^ ')

    def write_cells(values: Iterable[object]) -> None:
        plain = list(map(cell_text, values))
        texts = (escaped(text, islice(plain, n, None)) for n, text in enumerate(plain, start=1))
        cells = [
            '"' + t.replace('"', '""') + '"' if quotes_all or needs_quotes.search(t) else t for t in texts
        ]
        file.write(_encoded(f"{separator.join(cells)}\r\n"))

    def write(record: Json, *, marked: bool = False) -> None:
        write_cells(map(record.get, columns))

    file.write(_encoded("\ufeff"))  # Without the mark, Excel garbles every accent.
    if separator not in ",;\t|":
        file.write(_encoded(f"sep={separator}\r\n"))
    write_cells(columns)
    yield write


def tab_separated(file: BinaryIO, columns: Sequence[str], style: Style) -> AbstractContextManager[Write]:
    return delimited(file, columns, style._replace(dialect=style.dialect._replace(separator="\t")))


@contextmanager
def json_lines(file: BinaryIO, columns: Sequence[str], style: Style) -> Iterator[Write]:
    def write(record: Json, *, marked: bool = False) -> None:
        file.write(_encoded(json_line(record)))

    yield write


def json_line(record: Json) -> str:
    """What some readers take for the end of a line is escaped."""
    return _LINE_ENDS.sub(lambda end: f"\\u{ord(end[0]):04x}", dump_json(record)) + "\n"


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
