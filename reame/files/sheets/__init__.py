"""The sheets of a workbook, as the text that their cells show."""

from pathlib import Path
from typing import IO

from reame.files.formats import Format
from reame.files.sheets import binary, ods, xlsx
from reame.files.sheets.cells import Sheets

_READERS = {Format.XLSX: xlsx.sheets, Format.ODS: ods.sheets, Format.XLS: binary.sheets}


def open_sheets(file: Path | IO[bytes], format: Format) -> Sheets:
    """The visible ones. Call it under `Isolation`."""
    return _READERS[format](file)
