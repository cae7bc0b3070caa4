"""xlsx, a row at a time.

Not by calamine, which drops number formats (01234 becomes 1234, and 7% becomes 0.07) and gives a formula that
was never calculated as an empty cell, so that a row of them would vanish.
"""

import datetime
import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from reame.config.text import with_line_feeds
from reame.files import limits
from reame.files.grid import GridRow
from reame.files.package import Package, local
from reame.files.sheets.cells import UNCALCULATED, Merge, Sheets, as_text, fill_merges

# The number formats that a workbook uses without spelling them out, as far as they change a cell's text.
_BUILT_IN = {2: "0.00", 9: "0%", 10: "0%", 46: "[h]:mm"} | dict.fromkeys([*range(18, 22), 45, 47], "h:mm")
_BUILT_IN |= dict.fromkeys([*range(14, 18), 22, *range(27, 37), *range(50, 59)], "yyyy")
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general')
_MERGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]{1,3})(\d+):[A-Z]+(\d+)[\"']")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_TRUE = ("1", "true")
_DAY_SECONDS = 86_400


def sheets(file: Path | IO[bytes]) -> Sheets:
    package = Package(file, limits.UNPACKED_WORKBOOK_BYTES)
    book = package.tree("xl/workbook.xml")
    parts = {
        link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.get("Target", ""))).lstrip("/")
        for link in package.tree("xl/_rels/workbook.xml.rels")
    }
    reader = _Reader(package, book)
    return {
        sheet.get("name", ""): partial(reader.rows, parts[sheet.get("id")])
        for sheet in book.iter("sheet")
        if sheet.get("state", "visible") == "visible"
        and parts.get(sheet.get("id"), "").lower() in package.parts
    }


class _Reader:
    def __init__(self, package: Package, book: Element) -> None:
        self._package = package
        self._strings: list[str] = []
        if (part := "xl/sharedstrings.xml") in package.parts:
            self._strings += map(_string, _stream(package.open(part), "si", within="sst"))
        is_1904 = any(each.get("date1904") in _TRUE for each in book.iter("workbookPr"))
        self._epoch = datetime.datetime(1904, 1, 1) if is_1904 else datetime.datetime(1899, 12, 30)
        # Libraries that cannot calculate store 0 for every formula, and leave the rest to the spreadsheet.
        is_stale = any(each.get("fullCalcOnLoad") in _TRUE for each in book.iter("calcPr"))
        self._no_results = (None, "0") if is_stale else (None,)
        styles = package.tree("xl/styles.xml")
        codes = {str(number): code for number, code in _BUILT_IN.items()}
        codes |= {each.get("numFmtId", ""): each.get("formatCode", "") for each in styles.iter("numFmt")}
        self._spellings = {
            str(index): self._spelling(codes.get(style.get("numFmtId", ""), ""))
            for index, style in enumerate(styles.iterfind("cellXfs/xf"))
        }

    def rows(self, part: str) -> Iterator[GridRow]:
        return fill_merges(self._rows(part), sorted(_merges(self._package.open(part))))

    def _rows(self, part: str) -> Iterator[GridRow]:
        line = 0
        for row in _stream(self._package.open(part), "row", within="sheetData"):
            line = int(row.get("r") or line + 1)
            cells: list[str] = []
            flaws, column = {}, -1
            for cell in row:
                column = _column(place.rstrip("0123456789")) if (place := cell.get("r")) else column + 1
                if (text := self._text(cell)) is None:
                    flaws[column] = UNCALCULATED
                elif text:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
            yield GridRow(line, cells, flaws=flaws)

    def _text(self, cell: Element) -> str | None:
        """None for a formula with no result."""
        kind, value, is_formula = cell.get("t"), None, False
        for child in cell:
            if (name := local(child.tag)) == "v":
                value = child.text or ("" if kind == "str" else None)
            elif name == "is":
                return _string(child)
            is_formula |= name == "f"
        if is_formula and value in self._no_results:
            return None
        if not value:
            return ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return as_text(value in _TRUE)
        if kind == "d":
            return value.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
        if kind in (None, "n"):
            try:
                return self._spellings.get(cell.get("s", "0"), _plain)(value)
            except (ValueError, OverflowError):  # A date that no calendar has, or text in a number's place.
                return value
        return _unescaped(value)

    def _spelling(self, code: str) -> Callable[[str], str]:
        bare = _DECORATION.sub("", code.lower()).partition(";")[0]
        if re.search(r"\[[hms]", bare):
            return lambda value: as_text(_duration(value))
        if re.search("[ymdhs]", bare):
            return self._date
        if "%" in bare:
            return lambda value: f"{float(value) * 100:.15g}%"
        if zeros := re.fullmatch(r"(0+)(?:\.(0+))?", code):  # A postcode's or an amount's.
            return partial(_padded, before=len(zeros[1]), after=len(zeros[2] or ""))
        return _plain

    def _date(self, value: str) -> str:
        moment = self._epoch + _duration(value)
        if 0 <= float(value) < 1:
            return moment.time().isoformat()
        # Excel counts a 29 February 1900, which never was.
        return as_text(moment + datetime.timedelta(days=moment < datetime.datetime(1900, 2, 28)))


def _stream(file: IO[bytes], name: str, *, within: str) -> Iterator[Element]:
    """The children of one element, each dropped once it has been seen."""
    events = iterparse(file, ("start", "end"))
    parent = next((element for _, element in events if local(element.tag) == within), None)
    if parent is not None:
        tag = parent.tag.removesuffix(within) + name
        for event, element in events:
            if element.tag == tag and event == "end":
                yield element
                parent.clear()


def _merges(file: IO[bytes]) -> set[Merge]:
    """They follow the last row. Searching for them costs a small part of what parsing does."""
    found: set[Merge] = set()
    chunk = b""
    while more := file.read(limits.MIB):
        chunk = chunk[-100:] + more
        found |= {Merge(int(m[2]), int(m[3]), _column(m[1].decode())) for m in _MERGE.finditer(chunk)}
    return found


def _string(element: Element) -> str:
    """Its runs of text, without the pronunciation that Japanese workbooks keep beside them."""
    runs = (each for child in element if local(child.tag) != "rPh" for each in child.iter())
    return _unescaped("".join([run.text or "" for run in runs if local(run.tag) == "t"]))


def _unescaped(text: str) -> str:
    return with_line_feeds(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text)


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))) - 1


def _duration(days: str) -> datetime.timedelta:
    return datetime.timedelta(seconds=round(float(days) * _DAY_SECONDS, 3))


def _plain(value: str) -> str:
    return value if value.isdigit() else as_text(float(value))


def _padded(value: str, before: int, after: int) -> str:
    """It adds zeros, and never rounds a digit away."""
    whole, _, fraction = (text := _plain(value)).partition(".")
    return text if "e" in text else f"{whole.zfill(before)}.{fraction.ljust(after, '0')}".removesuffix(".")
