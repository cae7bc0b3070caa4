"""A job's input: which of its rows teach the task, and which the task has to answer."""

import heapq
from collections.abc import Iterator, Sequence
from typing import cast

from reame.answer import FieldAnswer
from reame.batch.learning.cells import Standing
from reame.batch.learning.columns import column_for
from reame.batch.learning.defining import Defined
from reame.batch.learning.layout import TaskLayout, given
from reame.batch.learning.lessons import FilledRow, Lessons
from reame.batch.learning.rows import RowReader, TaskRow
from reame.batch.learning.workers import request_for
from reame.batch.plan import JobPlan, Planned, RowRequest
from reame.memory.ownership import digest


class Sheet:
    def __init__(
        self, reader: RowReader, rows: JobPlan, defined: Defined, expect: Sequence[str], sample: int | None
    ) -> None:
        """`rows` holds what the reader gave."""
        self._rows = rows
        self._tags = reader.tags
        self.fields = defined.fields
        self.layout = TaskLayout(defined.fields, rows.columns, reader.cells.marks, reader.folder)
        self.style = self.layout.style(reader.source.dialect)
        self.held_out: set[int] = set()
        """The rows that test the task, and so cannot teach it."""
        self._tested = [name for column in expect if (name := column_for(column, defined.fields))]
        if self._tested:
            numbers = (planned.number for planned, row in self if self._is_labelled(row))
            self.held_out = set(heapq.nsmallest(sample or len(rows), numbers, key=lambda n: digest(str(n))))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[tuple[Planned, TaskRow]]:
        return ((planned, cast(TaskRow, planned.entry)) for planned in self._rows)

    def filled(self) -> list[FilledRow]:
        return [
            FilledRow(planned.name, row.prompt, row.cells, self._tags + row.sources)
            for planned, row in self
            if row.prompt and row.is_filled and planned.number not in self.held_out
        ]

    def requests(self, lessons: Lessons) -> Iterator[RowRequest]:
        """Of the rows that lack an answer. The only field of each is the row's number."""
        for planned, row in self:
            is_open = planned.number in self.held_out or len(self.given(row, lessons)) < len(self.fields)
            if row.prompt and is_open:
                yield RowRequest(
                    {"number": planned.number},
                    request_for(row.prompt),
                    expected=self.expected(planned),
                    sources=row.sources,
                )

    def expected(self, planned: Planned) -> dict[str, str]:
        return planned.entry.expected if not self._tested or planned.number in self.held_out else {}

    def given(self, row: TaskRow, lessons: Lessons) -> dict[str, FieldAnswer]:
        """A row's own cells stay just as they are."""
        own = lessons.own(row.prompt, row.cells) if row.is_filled else {}
        kept = {name: row.fields[column_for(name, row.fields) or name] for name in own}
        return {name: given(value) for name, value in (lessons.known(row.prompt) | kept).items()}

    def _is_labelled(self, row: TaskRow) -> bool:
        cells = (row.cells.get(name) for name in self._tested if name in row.expected)
        return bool(row.prompt) and any(cell and cell.standing > Standing.TEACHER for cell in cells)
