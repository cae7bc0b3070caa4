"""xlsx, with typed cells. Text is always stored as text, so nothing becomes a formula."""

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from reame.errors import ConfigError, StorageError
from reame.files.outputs.cells import Style, Write, cell_text
from reame.files.rows import Json

MOST_ROWS = 1 << 20
_MOST_COLUMNS = 1 << 14
_MOST_CHARACTERS = (1 << 15) - 1
_MOST_DIGITS = 15
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?(%?)")
_DATE = re.compile(r"(19[1-9]|2[0-9]{2})[0-9]-[0-9]{2}-[0-9]{2}( (?!00:00:00)[0-9]{2}:[0-9]{2}:[0-9]{2})?")
_TO_CHECK = "#FFF2CC"


@contextmanager
def workbook(file: BinaryIO, columns: Sequence[str], style: Style) -> Iterator[Write]:
    import xlsxwriter

    if len(columns) > _MOST_COLUMNS:
        raise ConfigError(f"A workbook holds {_MOST_COLUMNS:,} columns. Write .csv or .jsonl instead.")
    with TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = _Sheet(book, columns, style)
        try:
            yield sheet.write
            sheet.finish()
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise StorageError(f"Cannot write the workbook: {error}.") from None


class _Sheet:
    def __init__(self, book: Any, columns: Sequence[str], style: Style) -> None:
        self._sheet = book.add_worksheet()
        self._columns = columns
        self._text_columns = set(style.text_columns)
        self._rows = 0
        self._look = cache(
            lambda code, marked: book.add_format(
                {"num_format": code} | ({"bg_color": _TO_CHECK} if marked else {})
            )
        )
        bold = book.add_format({"bold": True})
        for index, name in enumerate(columns):
            self._sheet.set_column(index, index, max(len(name[:40]) + 4, 20))
            self._write_text(index, name, bold)
        self._sheet.freeze_panes(1, 0)

    def write(self, record: Json, *, marked: bool = False) -> None:
        self._rows += 1
        for index, name in enumerate(self._columns):
            text = cell_text(value := record.get(name))
            if isinstance(value, bool):
                self._sheet.write_boolean(self._rows, index, value, self._look("General", marked))
            elif (not isinstance(value, str) or name in self._text_columns) and (
                number := _number(text, value)
            ):
                self._sheet.write_number(self._rows, index, number[0], self._look(number[1], marked))
            elif date := _date(text):
                self._sheet.write_datetime(self._rows, index, date[0], self._look(date[1], marked))
            elif text:
                # Editing a cell that is formatted as text does not make a formula of it either.
                self._write_text(index, text, self._look("@" if len(text) < 256 else "General", marked))
            elif marked:
                self._sheet.write_blank(self._rows, index, None, self._look("General", marked))

    def finish(self) -> None:
        self._sheet.autofilter(0, 0, self._rows, len(self._columns) - 1)

    def _write_text(self, index: int, text: str, look: object) -> None:
        text = text.encode(errors="backslashreplace").decode()
        if len(text.encode("utf-16-le")) > 2 * _MOST_CHARACTERS:
            raise ConfigError(
                f"Row {self._rows} has more in {self._columns[index][:60]!r} than the {_MOST_CHARACTERS:,} "
                "characters that a workbook's cell holds. The answers are kept: write .csv or .jsonl instead."
            )
        if text.startswith("<r>"):  # XlsxWriter would take it for markup of its own.
            self._sheet.write_rich_string(self._rows, index, "<", "r", text[2:], look)
        else:
            self._sheet.write_string(self._rows, index, text, look)


def _number(text: str, value: object) -> tuple[float, str] | None:
    """With the format that shows it as it is spelt. One whose digits a spreadsheet would lose stays text."""
    spelt = _NUMBER.fullmatch(text)
    if not spelt:
        return (value, "General") if isinstance(value, float) and float(f"{value:.15g}") == value else None
    decimals, percent = spelt[1] or "", spelt[2]
    number, zeros = float(text.removesuffix("%")), f"0.{'0' * len(decimals)}".rstrip(".")
    digits = len(text.lstrip("-0.").replace(".", ""))
    if (
        digits > _MOST_DIGITS
        or (percent and decimals.endswith("0"))
        or (abs(number) < 1e-4 and text != zeros)
    ):
        return (number, "General") if isinstance(value, float) and digits <= _MOST_DIGITS else None
    if percent:
        return number / 100, f"{zeros}%"
    # From twelve digits on, General shows an exponent.
    return number, zeros if decimals.endswith("0") or digits > 11 else "General"


def _date(text: str) -> tuple[datetime.datetime, str] | None:
    with suppress(ValueError):
        if spelt := _DATE.fullmatch(text):
            return datetime.datetime.fromisoformat(text), "yyyy-mm-dd" + " hh:mm:ss" * bool(spelt[2])
    return None
