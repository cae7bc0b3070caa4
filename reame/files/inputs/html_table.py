"""The tables of a web page, which many programs export under the name of a workbook."""

import re
from collections.abc import Iterator
from functools import partial
from html.parser import HTMLParser
from typing import TextIO

from reame.files.grid import GridRow

_CHUNK_CHARACTERS = 1 << 16
_MOST_SPANNED = 1000  # As in browsers.


def records(file: TextIO) -> Iterator[GridRow]:
    file.seek(0)
    parser = _Rows()
    for chunk in iter(partial(file.read, _CHUNK_CHARACTERS), ""):
        parser.feed(chunk)
        yield from parser.ended
        parser.ended.clear()
    parser.feed("</table>")
    yield from parser.ended


class _Rows(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.ended: list[GridRow] = []
        self._count = 0
        self._cells: list[str] = []
        self._text: list[str] | None = None
        """Of the cell that is open."""
        self._span = (1, 1)
        self._reaching: dict[int, tuple[int, str]] = {}
        """By column: the count of rows up to which a cell from above reaches, and its text."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)  # End tags are optional.
        if tag in ("td", "th"):
            self._text = []
            self._span = _span(dict(attrs).get("rowspan")), _span(dict(attrs).get("colspan"))

    def handle_endtag(self, tag: str) -> None:
        if tag in ("br", "p", "div", "li") and self._text is not None:
            self._text.append("\n")
        if tag in ("td", "th", "tr", "table") and self._text is not None:
            self._fill_from_above()
            text = re.sub(r"\s*\n\s*", "\n", "".join(self._text)).strip()
            for cell in [text] + [""] * (self._span[1] - 1):
                self._reaching[len(self._cells)] = self._count + self._span[0], cell
                self._cells.append(cell)
            self._text = None
        if tag in ("tr", "table") and self._cells:
            self._fill_from_above()
            self._count += 1
            self.ended.append(GridRow(self._count, self._cells))
            self._cells = []

    def handle_data(self, data: str) -> None:
        if self._text is not None and self.cdata_elem is None:
            self._text.append(re.sub(r"\s+", " ", data))

    def _fill_from_above(self) -> None:
        while (above := self._reaching.get(len(self._cells))) and above[0] > self._count:
            self._cells.append(above[1])


def _span(value: str | None) -> int:
    return min(max(int(value), 1), _MOST_SPANNED) if value and re.fullmatch("[0-9]{1,9}", value) else 1
