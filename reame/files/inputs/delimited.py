"""CSV and TSV, whatever their separator."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TextIO

from reame.config.text import with_line_feeds
from reame.files import limits
from reame.files.grid import GridRow
from reame.files.inputs import quotes
from reame.files.inputs.header import Header, find_header, head_of

_SEPARATORS = ",;\t|"
_DECLARED = re.compile(r'\ufeff?"?sep=(.)"?\1*\s*', re.IGNORECASE)
STRAY_BYTE = re.compile(r"[\udc80-\udcff]")


class Dialect(NamedTuple):
    separator: str = ","
    quotes_all: bool = False


class _TooLong(Exception):
    pass


def find_dialect(file: TextIO, wanted: Sequence[str]) -> tuple[Dialect, Header]:
    file.seek(0)
    declared = _DECLARED.fullmatch(file.readline(100))
    heads = {each: head_of(records(file, each)) for each in (declared[1] if declared else _SEPARATORS)}
    headers = {each: find_header(head, wanted) for each, head in heads.items()}
    separator = max(headers, key=lambda each: _merit(headers[each]))
    header = headers[separator]
    file.seek(0)
    quoted = separator.join(f'"{title}"' for title in header.titles)
    return Dialect(separator, len(header.titles) > 1 and quoted in file.read(1 << 16)), header


def _merit(header: Header) -> tuple[float, ...]:
    """A wrong separator leaves one column, on which all rows agree, so several columns count for more."""
    is_grid = len(header.titles) > 1 and header.agreement >= 0.5
    return header.found, is_grid, -header.start if is_grid else 0, header.agreement, len(header.titles)


def records(file: TextIO, separator: str) -> Iterator[GridRow]:
    """From the file's start. A stray quote costs its own line, and does not swallow those after it."""
    csv.field_size_limit(4 * limits.TEXT_BYTES)  # Our own limit comes first.
    file.seek(0)
    taken: list[str] = []
    size, number, width = 0, 1, 0

    def lines(first: list[str]) -> Iterator[str]:
        nonlocal size
        for source in (first, _pieces(file)):
            for line in source:
                # Fixed-width exports pad with NUL, and files that were joined each bring their mark.
                taken.append(clean := line.replace("\0", "").removeprefix("\ufeff").removesuffix("\x1a"))
                if (size := size + len(line)) > limits.TEXT_BYTES:
                    raise _TooLong
                yield clean

    again: list[str] = []
    while True:
        try:
            for cells in csv.reader(lines(again), delimiter=separator, skipinitialspace=True, strict=True):
                doubt = ""
                if len(taken) > 1:
                    if (verdict := quotes.judge(taken, cells, separator, width)) is quotes.Verdict.ROWS:
                        raise csv.Error
                    if verdict is quotes.Verdict.UNCLEAR:
                        doubt = f"Its quotes join {len(taken)} lines, which may be rows of their own."
                    cells = list(map(with_line_feeds, cells))
                if number > 1 or not _DECLARED.fullmatch(taken[0]):
                    yield _checked(GridRow(number, cells, doubt=doubt, lines=len(taken)), file.encoding)
                number, width, size = number + len(taken), len(cells) or width, 0
                taken.clear()
            return
        except _TooLong:
            if count := _skip_record(taken, file):
                ending = f" It runs to line {number + count - 1}." * (count > 1)
                yield GridRow(number, taken[0][:10_000].split(separator)).too_long(ending)
                number, again, size = number + count, [], 0
                taken.clear()
                continue
        except csv.Error:
            pass
        # Only the last line can begin a quoted cell. Reading it alone again keeps the time linear.
        again = [taken.pop()] if len(taken) > 1 else []
        for line in taken:
            yield _checked(quotes.read_alone(number, line, separator), file.encoding)
            number += 1
        taken.clear()
        size = 0


def _skip_record(taken: list[str], file: TextIO) -> int:
    """Reads on to the end of a record that is too long to keep, and counts its lines.

    If its quote is never closed, the lines after the first are rows. It then reads nothing, and gives 0.
    """
    resume = file.tell()
    for is_quoted in [True] if len(taken) > 1 else [True, False]:  # A lone line ends whatever its quotes.
        count, is_open = 0, False
        for number, piece in enumerate(chain(taken, _pieces(file), ["\n"]), start=1):
            is_open ^= is_quoted and bool(piece.count('"') % 2)
            count += (has_ended := piece.endswith(("\n", "\r")))
            if has_ended and not is_open and number >= len(taken):
                return count
        file.seek(resume)
    return 0


def _pieces(file: TextIO) -> Iterator[str]:
    """Its lines, of which one that is over the limit comes in parts."""
    return iter(partial(file.readline, limits.TEXT_BYTES + 1), "")


def _checked(record: GridRow, encoding: str) -> GridRow:
    if (text := "".join(record.cells)).isascii() or not STRAY_BYTE.search(text):
        return record
    flaw = f"is not valid {encoding}"
    return record._replace(flaws={n: flaw for n, cell in enumerate(record.cells) if STRAY_BYTE.search(cell)})
