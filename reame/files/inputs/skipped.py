"""Names the lines of an input that were skipped, joined or kept in doubt."""

from collections import Counter, defaultdict
from collections.abc import Callable

from reame.files.grid import GridRow

_MOST_NAMED = 20
_SHOWN_CHARACTERS = 50


class Skipped:
    def __init__(self, unit: str) -> None:
        """`unit` is what the file's lines are called."""
        self._unit = unit
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._joined = 0
        self._spans: list[str] = []

    def add(self, record: GridRow, why: str) -> None:
        self._count(record, ("Skipped {count} " + why + ": {lines}.", ""))

    def doubt(self, record: GridRow, why: str) -> None:
        self._count(record, ("Kept {count} in doubt: {lines}.", f" {why}"))

    def join(self, record: GridRow) -> None:
        """Two stray quotes can look just like a cell of several lines, so none goes unnamed."""
        self._joined += record.lines - 1
        if len(self._spans) <= _MOST_NAMED:
            self._spans.append(f"{record.line}-{record.line + record.lines - 1}")

    def report(self, note: Callable[[str], None]) -> None:
        for (pattern, why), count in self._counts.items():
            lines = ", ".join(self._first[pattern, why]) + ", ..." * (count > _MOST_NAMED)
            note(pattern.format(count=f"{count:,} {self._unit}{'s' * (count > 1)}", lines=lines) + why)
        if self._joined:
            spans = ", ".join(self._spans[:_MOST_NAMED]) + ", ..." * (len(self._spans) > _MOST_NAMED)
            count_of_lines = f"{self._joined:,} line{'s' * (self._joined > 1)}"
            note(f"Joined {count_of_lines} to the row above, as part of a quoted cell: lines {spans}.")

    def _count(self, record: GridRow, kind: tuple[str, str]) -> None:
        self._counts[kind] += 1
        if self._counts[kind] <= _MOST_NAMED:
            text = " ".join(record.filled)[:_SHOWN_CHARACTERS]
            self._first[kind].append(f"{self._unit} {record.line} ({text!r})")
