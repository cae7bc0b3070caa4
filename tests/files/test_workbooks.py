import datetime
import zipfile
from pathlib import Path

import pytest
import xlsxwriter
import xlwt

from reame import ConfigError
from tests.support.batches import write_workbook
from tests.support.files import read, saved, zipped

MERGED = [
    {"ID": "1", "Customer": "Acme", "Title": "Lamp", "Sum": "5"},
    {"ID": "2", "Customer": "Acme", "Title": "Desk", "Sum": "7.5"},
]
# The top, bottom, left and right of each cell, and its value.
CELLS = [
    *[(0, 1, 0, 0, "ID"), (0, 0, 1, 2, "Ticket"), (0, 1, 3, 3, "Sum"), (1, 1, 1, 1, "Customer")],
    *[(1, 1, 2, 2, "Title"), (2, 2, 0, 0, 1), (2, 3, 1, 1, "Acme"), (2, 2, 2, 2, "Lamp"), (2, 2, 3, 3, 5)],
    *[(3, 3, 0, 0, 2), (3, 3, 2, 2, "Desk"), (3, 3, 3, 3, 7.5)],
]


def as_xlsx():
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        for top, bottom, left, right, value in CELLS:
            if (top, left) == (bottom, right):
                sheet.write(top, left, value)
            else:
                sheet.merge_range(top, left, bottom, right, value)
    return "in.xlsx"


def as_xls():
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    for cell in CELLS:
        sheet.write_merge(*cell)
    book.save("in.xls")
    return "in.xls"


def as_html():
    cells = [(top, f"<td rowspan={b - top + 1} colspan={r - left + 1}>{v}") for top, b, left, r, v in CELLS]
    rows = ("<tr>" + "".join(cell for top, cell in cells if top == row) for row in range(4))
    return saved(f"<html><body><table>{''.join(rows)}</table>", "in.xls")


def ods(*rows):
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    content = f'<root {" ".join(spaces)}><table:table table:name="Data">{table}</table:table></root>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return saved(zipped({"mimetype": kind, "content.xml": content}), "in.ods")


def ods_cell(text, attributes=""):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def as_ods():
    cells = {(t, left): ods_cell(v, f'table:number-rows-spanned="{b - t + 1}"') for t, b, left, _, v in CELLS}
    return ods(
        *("".join(cells.get((r, c), "<table:covered-table-cell/>") for c in range(4)) for r in range(4))
    )


@pytest.mark.parametrize("write", [as_xlsx, as_xls, as_ods, as_html])
@pytest.mark.usefixtures("in_process")
def test_merged_cells_and_a_header_of_two_rows_read_alike_in_every_format(write):
    assert read(write(), ["id", "title"]).fields == MERGED


def test_a_web_pages_cell_that_spans_rows_and_columns_shifts_nothing():
    rows = "<tr><td>a<td>b<td>c<tr><td rowspan=2 colspan=2>wide<td>1<tr><td>2"
    assert read(saved(f"<table>{rows}</table>", "in.xls")).values == [["wide", "", "1"], ["wide", "", "2"]]


@pytest.mark.usefixtures("in_process")
def test_a_workbook_in_a_folder_is_in_doubt_if_a_formula_was_never_calculated():
    Path("in").mkdir()
    write_workbook(Path("in/sums.xlsx"), Data=[["Total", "=1+1"]])
    assert "'Data' holds a formula that was never calculated" in read("in").rows[0].doubt


def test_the_sheet_with_the_columns_is_read_and_the_others_are_named():
    table = [["Report"], [], ["ID", "Title"], [1, "a", None, "call back"], [2, "b"]]
    path = write_workbook(Path("in.xlsx"), Cover=[["Read me"], ["first"]], Data=table, Blank=[])
    found = read(path)
    assert found.fields == [{"ID": "1", "Title": "a", "column 4": "call back"}, {"ID": "2", "Title": "b"}]
    assert "'Data' alone, and not 'Cover'." in found.notes
    assert read(path, sheet="cover").values == [["first"]]


@pytest.mark.usefixtures("in_process")
def test_cells_are_read_as_they_are_shown():
    cells = [
        (0.1 + 0.2, "General", "0.3"),
        (0.07, "0%", "7%"),
        (1234, "00000", "01234"),
        (15.4, "0.00", "15.40"),
        (3.14159, "0.00", "3.14159"),
        (1234.5, '#,##0.00 "days"', "1234.5"),
        (True, "General", "TRUE"),
        (datetime.date(2024, 3, 1), "dd/mm/yy", "2024-03-01"),
        (datetime.datetime(2024, 3, 1, 9, 30), "[$-409]m/d/yy h:mm", "2024-03-01 09:30:00"),
        (datetime.time(9, 30), "h:mm", "09:30:00"),
        (1.5, "[h]:mm", "36:00:00"),
        ("a\r\nb\x0b_x0041_", "General", "a\nb\x0b_x0041_"),
    ]
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        for column, (value, code, _) in enumerate(cells):
            sheet.write(0, column, f"c{column}")
            sheet.write(1, column, value, book.add_format({"num_format": code}))
    assert read("in.xlsx").values == [[text for *_, text in cells]]


@pytest.mark.usefixtures("in_process")
def test_an_ods_cell_gives_its_value_whatever_the_locale():
    cells = [
        ods_cell("1.234,50 €", 'office:value-type="currency" office:value="1234.5"'),
        ods_cell("01.03.24", 'office:value-type="date" office:date-value="2024-03-01"'),
        ods_cell('a<text:s text:c="2"/>b'),
        '<table:table-cell table:number-columns-repeated="16000"/>',
    ]
    assert read(ods("".join(map(ods_cell, "abc")), "".join(cells))).values == [
        ["1234.5", "2024-03-01", "a  b"]
    ]


@pytest.mark.usefixtures("in_process")
def test_a_formula_that_was_never_calculated_fails_the_row_that_needs_it():
    table = [["ID", "Title"], ["=1", "=A2"], ["=2", "fine"], [3, "fine"]]
    found = read(write_workbook(Path("in.xlsx"), Data=table), ["title"])
    assert ["never calculated" in row.error for row in found.rows] == [True, False, False]
    assert "'ID' holds a formula" in found.rows[1].doubt


@pytest.mark.usefixtures("in_process")
def test_styles_that_break_the_standard_do_no_harm():
    with zipfile.ZipFile(as_xlsx()) as book:
        parts = {name: book.read(name).replace(b"</fills>", b"<fill/></fills>") for name in book.namelist()}
    assert read(saved(zipped(parts), "in.xlsx")).fields == MERGED


def test_a_cell_that_is_repeated_without_end_is_refused():
    with pytest.raises(ConfigError, match="larger than the limit"):
        read(ods(ods_cell("a", 'table:number-columns-repeated="999999999"')))
