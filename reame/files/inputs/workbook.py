"""xlsx. Its cells become the text that saving it as CSV would give, but for dates, which become ISO's."""

import datetime
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reame.errors import ConfigError
from reame.files.inputs import table
from reame.files.inputs.table import GridRow
from reame.files.rows import Row, listed

log = logging.getLogger("reame")


def read(path: Path, wanted: Sequence[str]) -> Iterator[Row]:
    """The first visible sheet that has the wanted columns."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions, which are not read.
    with path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            headers = {sheet: table.find_header(_records(sheet), wanted) for sheet in sheets}
            merits = {sheet: (header.found, bool(header.cells)) for sheet, header in headers.items()}
            sheet, *others = [each for each in sheets if merits[each] == max(merits.values())]
            if others:
                rest = listed(each.title for each in others)
                log.warning("Reading the sheet %r alone, and not %s.", sheet.title, rest)
            yield from table.read(_records(sheet), headers[sheet], wanted, may_shift=False)
        except ConfigError:
            raise
        except Exception as error:  # A damaged workbook raises whatever its parser runs into.
            raise ConfigError(f"{path} cannot be read as xlsx ({error}). Save it as xlsx or CSV.") from error


def _records(sheet: Any) -> Iterator[GridRow]:
    sheet.reset_dimensions()  # Some programs declare too few rows.
    return (GridRow([_text(cell) for cell in cells]) for cells in sheet.iter_rows())


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case datetime.datetime() as value:
            return value.isoformat(" ").removesuffix(" 00:00:00")
        case int(value) if re.fullmatch("0+", cell.number_format):  # A postcode, shown with its zeros.
            return str(value).zfill(len(cell.number_format))
        case int(value) | float(value) if re.fullmatch(r"[0#.,]+ ?%", cell.number_format):
            return f"{value * 100:.15g}%"
        case float(value):
            return f"{value:.15g}"  # The digits that a spreadsheet keeps.
        case value:
            return re.sub(r"(_x000D_|\r)\n?", "\n", str(value))
