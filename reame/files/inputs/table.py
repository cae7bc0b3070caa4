"""Makes rows of a table's records. Every record becomes a row, or is named as skipped."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, takewhile

from reame.errors import ConfigError
from reame.files.grid import GridRow, is_number
from reame.files.inputs.header import FENCE, find_header, head_of, names_numbers, numeric_columns, repeats
from reame.files.inputs.skipped import Skipped
from reame.files.rows import Row, check_columns, column_key, listed

_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totale|totaal|totalt|sum|summe|suma|soma|somme|gesamt(summe)?|razem"
    r"|celkem|итого|всего|合計|合计|总计|합계)( (g[eé]n[eé]rale?|geral|complessivo))?\s*:?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"\[.{1,15}\]|\(.{1,15}\)|[-%$€£¥#]|(in )?(EUR|USD|GBP|CHF)|[mck]?[mgl][²³23]?|pcs|°[CF]|k?W?h|m?s|min"
    r"|days?|hours?|years?|units?|text|string|number|date|(yyyy|mm|dd|[-./]){5}",
    re.IGNORECASE,
)
_RULE = re.compile(r":?[-=+]{3,}:?")
_IMPORT_ID = '{"ImportId":'  # Qualtrics ends its three lines of header with a line of these.
_MOST_FOOTERS = 20


class Table:
    def __init__(
        self,
        wanted: Sequence[str],
        note: Callable[[str], None],
        *,
        header_line: int | None = None,
        is_sheet: bool = False,
    ) -> None:
        """In a sheet no cell can shift, so one beyond the header is only a column without a name."""
        self._wanted = wanted
        self._note = note
        self._header_line = header_line
        self._is_sheet = is_sheet
        self._unit = "row" if is_sheet else "line"
        self._skipped = Skipped(self._unit)

    def rows(self, records: Iterable[GridRow]) -> Iterator[Row]:
        filled = self._filled(records)
        if self._header_line is None:
            body = self._below_found_header(filled)
        else:
            body = self._below_given_header(filled, self._header_line)
        yield from map(self._row, body)
        self._skipped.report(self._note)

    def _filled(self, records: Iterable[GridRow]) -> Iterator[GridRow]:
        for record in records:
            if record.lines > 1:
                self._skipped.join(record)
            if not record.is_empty:
                yield record

    def _below_given_header(self, records: Iterator[GridRow], line: int) -> Iterator[GridRow]:
        for record in records:
            if record.line >= line:
                self._begin([record], record.cells)
                yield from records
                return
            self._skipped.add(record, "above the header")
        raise ConfigError(f"The input ends before {self._unit} {line}, which --header names.")

    def _below_found_header(self, records: Iterator[GridRow]) -> Iterator[GridRow]:
        if not (head := head_of(records)):
            return
        header = find_header(head, self._wanted)
        for record in head[: header.start]:
            self._skipped.add(record, "above the header")
        body = head[header.end :]
        later = [cell for record in body if repeats(header.titles, record) for cell in record.filled]
        self._begin(head[header.start : header.end], header.titles, later)
        body = self._without_descriptions(body)
        is_keyed = 0 in numeric_columns([row for row in body if not self._may_be_footer(row, is_keyed=True)])
        held: list[GridRow] = []  # They are a footer, unless a row follows.
        for record in chain(body, records):
            if self._is_repeated_header(record, head[header.start : header.end]):
                yield from self._kept(held)
                self._turn_to(record, head[header.start : header.end])
            elif _is_fence(record):
                self._skipped.add(record, "as a code fence")
            elif len(held) < _MOST_FOOTERS and self._may_be_footer(record, is_keyed):
                held.append(record)
            else:
                if held:
                    yield from self._kept(held)
                yield record
        if len(held) == len(body):
            yield from self._kept(held)
        for record in held:
            self._skipped.add(record, "as totals or a note below the table")

    def _begin(self, header: list[GridRow], titles: list[str], later_titles: Sequence[str] = ()) -> None:
        self._name_columns(titles)
        lines = " and ".join(str(record.line) for record in header)
        shown = listed(self._names[: GridRow(0, titles).width])
        self._note(f"The header is {self._unit}{'s' * (len(header) > 1)} {lines}: {shown}.")
        check_columns(self._wanted, dict.fromkeys([*self._names, *later_titles]))

    def _name_columns(self, titles: list[str]) -> None:
        """Gives every column a name, also those whose title is missing or taken."""
        self._titles = [" ".join(title.split()) for title in titles]
        self._spellings = {title.lower() for title in [*titles, *self._titles]} - {""}
        names: dict[str, None] = {}
        for number, title in enumerate(self._titles, start=1):
            name = title or f"column {number}"
            while name in names:
                name = f"{name} ({number})"
            names[name] = None
        self._names = list(names)
        self._untitled = [name for name, title in zip(names, self._titles, strict=True) if not title]
        self._namesakes = {
            title: [name for name, each in zip(names, self._titles, strict=True) if each == title]
            for title, count in Counter(filter(None, self._titles)).items()
            if count > 1
        }

    def _without_descriptions(self, body: list[GridRow]) -> list[GridRow]:
        """Some exports describe their columns below the header."""
        first, *rest = body or [GridRow(0, [])]
        marked = [n for n, record in enumerate(body[:2], start=1) if record.cell(0).startswith(_IMPORT_ID)]
        below = list(takewhile(lambda row: not repeats(self._titles, row), rest))
        if marked or (first.filled and all(map(_RULE.fullmatch, first.filled))) or _is_units(first, below):
            count = max(marked, default=1)
        elif len(below) > 1 and names_numbers(first, below) and not repeats(self._titles, first):
            return [self._doubted(first, "It may describe the columns, and be no row."), *rest]
        else:
            count = 0
        for record in body[:count]:
            self._skipped.add(record, "as units or descriptions of the columns")
        return body[count:]

    def _is_repeated_header(self, record: GridRow, header: list[GridRow]) -> bool:
        if record.cells == header[0].cells or record.cells == header[-1].cells:
            return True
        if self._spellings.isdisjoint(map(str.lower, map(str.strip, record.cells))):
            return False
        is_widened = len(self._names) == 1 < len(record.filled) and not record.has_number
        return is_widened or (len(self._names) > 1 and repeats(self._titles, record))

    def _turn_to(self, record: GridRow, header: list[GridRow]) -> None:
        """A column that comes again keeps its first spelling."""
        self._skipped.add(record, "as a repeated header")
        if len(header) == 1 or record.cells not in (header[0].cells, header[1].cells):
            known = {column_key(title): title for title in [*self._titles, *header[0].cells]}
            if len(known) < len(set(self._titles)):
                known = {}  # Titles such as "N" and "n" differ only in spelling.
            self._name_columns([known.get(column_key(cell), cell) for cell in record.cells])

    def _may_be_footer(self, record: GridRow, is_keyed: bool) -> bool:
        """`is_keyed` says that rows start with a number or a date, so that words alone are a remark."""
        key = record.cell(0)
        if key[:1].isdigit() or len(self._names) < 2 or record.error or not (filled := record.filled):
            return False
        if _TOTAL.fullmatch(filled[0]):
            return (is_keyed and bool(key)) or all(map(is_number, filled[1:]))
        return is_keyed and (" " in key and record.width == 1 if key else all(map(is_number, filled)))

    def _kept(self, held: list[GridRow]) -> Iterator[GridRow]:
        while held:
            yield self._doubted(held.pop(0), "It may be totals or a remark, and no row.")

    def _doubted(self, record: GridRow, doubt: str) -> GridRow:
        return record._replace(doubt=f"{record.doubt} {doubt}".lstrip())

    def _row(self, record: GridRow) -> Row:
        cells, error, doubt = record.cells, record.error, record.doubt
        if len(cells) > len(self._names) and (extra := GridRow(0, cells[len(self._names) :]).filled):
            if self._is_sheet:
                self._name_columns(self._titles + [""] * (record.width - len(self._names)))
            else:
                shifted = "The row has more cells than the header, so it may be shifted."
                error = error or f"{shifted} Left over: {listed(extra)}."
        fields = dict(zip(self._names, cells + [""] * (len(self._names) - len(cells)), strict=False))
        for name in self._untitled:
            if not fields[name].strip():
                del fields[name]
        for index, flaw in (record.flaws or {}).items():
            name = self._names[index] if index < len(self._names) else f"column {index + 1}"
            if not self._wanted or column_key(name) in map(column_key, self._wanted):
                error = error or f"The cell in {name!r} {flaw}."
            else:
                doubt = doubt or f"The cell in {name!r} {flaw}."
        if doubt and not error:
            self._skipped.doubt(record, doubt)
        content = {
            title: "\n".join(fields[name] for name in names if fields[name].strip())
            for title, names in self._namesakes.items()
        }
        return Row(fields, error, content, doubt)


def _is_units(record: GridRow, below: list[GridRow]) -> bool:
    has_measure = any(record.cell(index).strip("-") for index in numeric_columns(below))
    return has_measure and all(map(_UNIT.fullmatch, record.filled)) and not record.has_number


def _is_fence(record: GridRow) -> bool:
    return record.cell(0)[:1] in "`~" and FENCE.fullmatch("".join(record.cells)) is not None
