"""What the formats of workbooks share: the spelling of values, and merged cells."""

import datetime
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from reame.config.text import with_line_feeds
from reame.files.grid import GridRow

Sheets = dict[str, Callable[[], Iterator[GridRow]]]
"""By name, what reads each from its start."""

UNCALCULATED = "holds a formula that was never calculated. Open the workbook and save it"


class Merge(NamedTuple):
    top: int
    bottom: int
    """Rows, from 1."""
    column: int
    """The index of the leftmost."""


def as_text(value: object) -> str:
    """As saving it as CSV would give, but dates are ISO's."""
    match value:
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"  # The digits that a spreadsheet keeps.
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return with_line_feeds(str(value))


def fill_merges(rows: Iterable[GridRow], merges: list[Merge]) -> Iterator[GridRow]:
    """A cell that is merged over several rows belongs to each of them.

    `merges` is sorted, and may grow as the rows are read. A row with no cell of its own stays empty.
    """
    begun = 0
    reaching: dict[int, tuple[int, str]] = {}
    for row in rows:
        if reaching and not row.is_empty:
            reaching = {column: each for column, each in reaching.items() if each[0] >= row.line}
            for column, (_, text) in reaching.items():
                row.cells.extend([""] * (column + 1 - len(row.cells)))
                row.cells[column] = text
        while begun < len(merges) and (merge := merges[begun]).top <= row.line:
            if merge.top == row.line < merge.bottom and row.cell(merge.column):
                reaching[merge.column] = merge.bottom, row.cells[merge.column]
            begun += 1
        yield row
