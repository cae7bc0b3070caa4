"""xls and xlsb, by calamine."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from reame.errors import RequestError
from reame.files.grid import GridRow
from reame.files.sheets.cells import Merge, Sheets, as_text, fill_merges

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook


def sheets(file: Path | IO[bytes]) -> Sheets:
    import python_calamine as calamine

    try:  # Given a path, it would trust the name.
        book = calamine.CalamineWorkbook.from_filelike(file.open("rb") if isinstance(file, Path) else file)
    except calamine.CalamineError:
        raise RequestError("It is an encrypted, damaged or very old Office file. Save it as xlsx.") from None
    return {
        sheet.name: partial(_rows, book, sheet.name)
        for sheet in book.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    }


def _rows(book: "CalamineWorkbook", name: str) -> Iterator[GridRow]:
    sheet = book.get_sheet_by_name(name)
    ranges = sheet.merged_cell_ranges or []
    merges = sorted(Merge(top + 1, bottom + 1, column) for (top, column), (bottom, _) in ranges)
    values = enumerate(sheet.to_python(skip_empty_area=False), start=1)
    return fill_merges((GridRow(line, list(map(as_text, cells))) for line, cells in values), merges)
