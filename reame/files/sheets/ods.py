"""OpenDocument's spreadsheets, a row at a time.

Not by calamine, which drops number formats and gives a formula that was never calculated as an empty cell.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from reame.errors import RequestError
from reame.files import limits
from reame.files.grid import GridRow
from reame.files.package import Package, local
from reame.files.sheets.cells import UNCALCULATED, Merge, Sheets, as_text, fill_merges

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
# A sheet's own bounds. One cell may claim to be repeated any number of times.
_MOST_ROWS, _MOST_COLUMNS = 1 << 20, 1 << 14


def sheets(file: Path | IO[bytes]) -> Sheets:
    package = Package(file, limits.UNPACKED_WORKBOOK_BYTES)
    if package.tree("meta-inf/manifest.xml").find(".//encryption-data") is not None:
        raise RequestError("The workbook needs a password.")
    hidden, found = set(), []
    for element in _elements(package):
        if element.tag == f"{_STYLE}style" and element.find(f"*[@{_TABLE}display='false']") is not None:
            hidden.add(element.get(f"{_STYLE}name"))
        elif element.tag == f"{_TABLE}table":
            found.append((element.get(f"{_TABLE}name", ""), element.get(f"{_TABLE}style-name")))
    return {name: partial(_sheet, package, n) for n, (name, style) in enumerate(found) if style not in hidden}


def _elements(package: Package) -> Iterator[Element]:
    """Each as it ends. Rows are dropped once they have been seen."""
    parents: list[Element] = []
    for event, element in iterparse(package.open("content.xml"), ("start", "end")):
        if event == "start":
            parents.append(element)
            continue
        yield parents.pop()
        if element.tag == f"{_TABLE}table-row":
            parents[-1].remove(element)


def _sheet(package: Package, index: int) -> Iterator[GridRow]:
    merges: list[Merge] = []

    def rows() -> Iterator[GridRow]:
        ended, line = 0, 1
        for element in _elements(package):
            if (ended := ended + (element.tag == f"{_TABLE}table")) > index:
                return
            if ended == index and element.tag == f"{_TABLE}table-row":
                row, count = _row(element, line, merges), int(element.get(f"{_TABLE}number-rows-repeated", 1))
                if not row.is_empty:
                    _check_bounds(line + count - 1, _MOST_ROWS)
                    yield from (row._replace(line=line + n, cells=[*row.cells]) for n in range(count))
                line += count

    return fill_merges(rows(), merges)


def _row(element: Element, line: int, merges: list[Merge]) -> GridRow:
    cells: list[str] = []
    flaws, column = {}, 0
    for cell in element:
        count = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if text := _text(cell):
            _check_bounds(column + count, _MOST_COLUMNS)
            cells += [""] * (column - len(cells)) + [text] * count
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merges.append(Merge(line, line + height - 1, column))
        elif cell.get(f"{_TABLE}formula") and not len(cell) and not cell.get(f"{_OFFICE}value-type"):
            flaws[column] = UNCALCULATED
        column += count
    return GridRow(line, cells, flaws=flaws)


def _check_bounds(count: int, most: int) -> None:
    if count > most:
        raise RequestError(f"A sheet is larger than the limit of {_MOST_ROWS:,} by {_MOST_COLUMNS:,} cells.")


def _text(cell: Element) -> str:
    shown = "\n".join(_shown(paragraph) for paragraph in cell.iterfind(f"{_TEXT}p"))
    value = cell.get(f"{_OFFICE}value")
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "currency" if value and not (shown.isdigit() and float(shown) == float(value)):
            return as_text(float(value))
        case "percentage" if value:
            return f"{float(value) * 100:.15g}%"
        case "date":
            return cell.get(f"{_OFFICE}date-value", shown).replace("T", " ").removesuffix(" 00:00:00")
        case "boolean":
            return cell.get(f"{_OFFICE}boolean-value", shown).upper()
    return shown or cell.get(f"{_OFFICE}string-value", "")


def _shown(element: Element) -> str:
    if (name := local(element.tag)) == "s":
        return " " * int(element.get(f"{_TEXT}c", 1))
    own = {"tab": "\t", "line-break": "\n"}.get(name, element.text or "")
    return own + "".join(_shown(child) + (child.tail or "") for child in element)
