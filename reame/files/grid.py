"""A table's cells, before any row of them is taken for the header."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from reame.files import limits

_NUMBER = re.compile(r"\s*[-+(]?[$€£¥]?\s?-?\d[\d.,:/'\s-]*(T[\d:.+-]+Z?)?\s?[%$€£¥)]?\s*")


class GridRow(NamedTuple):
    line: int
    """Where it starts in the file, or its row in the sheet, from 1."""
    cells: list[str]
    error: str = ""
    doubt: str = ""
    flaws: Mapping[int, str] | None = None
    """What is wrong with single cells, by their index. It fails the row only if the cell is used."""
    lines: int = 1
    """How many of the file's lines its quotes join."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    @property
    def is_empty(self) -> bool:
        return not (self.error or self.flaws or "".join(self.cells).strip())

    @property
    def width(self) -> int:
        """Up to its last filled cell."""
        return max((n for n, cell in enumerate(self.cells, start=1) if cell.strip()), default=0)

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))

    def cell(self, index: int) -> str:
        return self.cells[index].strip() if index < len(self.cells) else ""

    def too_long(self, more: str = "") -> "GridRow":
        """Fails it, and keeps enough to know it by."""
        error = f"The row is over the limit of {limits.TEXT_BYTES // limits.MIB} MiB.{more}"
        return GridRow(self.line, [cell[:100] for cell in self.cells[:100]], error)


def is_number(cell: str) -> bool:
    """Or an amount, a date or a time."""
    return len(cell) < 40 and _NUMBER.fullmatch(cell) is not None
