import csv
import datetime
import io
import re
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reame import ConfigError
from reame.files.inputs.delimited import Dialect
from reame.files.outputs import Style, claiming, read_output
from reame.files.outputs.cells import cell_text, escaped, unescaped
from reame.files.rows import parse_json

OUT = Path("out.csv")
FORMULAS = ["=1+1", "+a", "-a", "@a", " =a", "\ta", "-2+3", "-1+cmd|' /C calc'!A0", "+SUM(1)", "-ABS (1)"]
HARMLESS = [
    "-12.5",
    "-3,18 €",
    "-$5.00",
    "-120,50 zł",
    "-5%",
    "-EUR 5",
    "+39 02 1234",
    "+1 (555) 123-4567 x12",
    "-",
]


def write(records, path=OUT, style=None, **options):
    with claiming(Path(path), **options) as file, file.writing(list(records[0]), style) as add:
        for record in records:
            add(record, marked=record.get("marked", False))
    return Path(path)


def test_only_what_could_run_is_escaped():
    assert [escaped(text) for text in FORMULAS] == [f"'{text}" for text in FORMULAS]
    assert [escaped(text) for text in HARMLESS] == HARMLESS
    assert escaped("Bring:\n- a lamp (red), -5 EUR") == "Bring:\n- a lamp (red), -5 EUR"


@pytest.mark.parametrize("written", ",;\t")
@pytest.mark.parametrize("opened", ",;\t")
def test_no_separator_cuts_a_call_out_of_a_cell(written, opened):
    calls = ['=HYPERLINK("x")', "-1+cmd|' /C calc'!A0", "=1+1", "=SUM (1)", "-ПИ()", "-{1,2;3}+PI()"]
    calls += [f"- {'1+' * 200}PI()"]
    records = [{"id": 1, "text": f"a{mark}{call}{mark}b"} for mark in ",;\t\n" for call in calls]
    text = write(records, style=Style(Dialect(written))).read_text()
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=opened) for cell in row]
    assert not [cell for cell in cells if re.match("[=-]", cell)]


def test_a_formula_cannot_be_put_together_from_two_cells():
    assert "a;'- 1&" in write([{"left": "a;- 1&", "right": "&SUM(1,2);"}]).read_text()


def test_signs_in_prose_are_left_alone():
    prose = "Hi,\n\t- one, -5 EUR\n=====\n=> 12,- or 3;-4.50\n@ann item(s)"
    assert escaped(prose) == prose.replace("@", "'@")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"'=-1 ,\n\"|!", "f("]), max_size=10).map("".join))
def test_escaping_can_be_undone(text):
    assert unescaped(escaped(text)) == text


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.jsonl"])
def test_an_output_reads_back_to_the_values_that_were_written(name):
    numbers = parse_json("[1.10, 12345678901234567890.5, 12345678901234567890, 0.8965, -7, 0, 0.00]")
    texts = [
        "'=a",
        " a",
        'a,"b"\n2,c',
        "007",
        "15.40",
        "7%",
        "2024-03-05",
        "2024-13-45",
        "<r><t>a</t></r>",
        "Total",
    ]
    values = [*FORMULAS, *HARMLESS, *numbers, *texts, ["a", 1], "a;=f(1)"]
    path = write(
        [{"=key": f"k{n}", "value": value} for n, value in enumerate(values)],
        name,
        Style(text_columns=["value"]),
    )
    assert [(row.fields["=key"], cell_text(row.fields["value"]), row.error) for row in read_output(path)] == [
        (f"k{n}", cell_text(value), "") for n, value in enumerate(values)
    ]


def test_a_workbook_has_typed_cells_marked_rows_and_no_formula():
    record = {"id": "7", "code": "007", "number": "12", "sum": 1.5, "day": "2024-03-05", "text": "=1+1"}
    path = write(
        [record | {"marked": False}, record | {"marked": True}],
        "out.xlsx",
        Style(text_columns=["id", "code"]),
    )
    _, plain, marked = openpyxl.load_workbook(path).active.iter_rows()
    assert [cell.value for cell in plain] == [
        7,
        "007",
        "12",
        1.5,
        datetime.datetime(2024, 3, 5),
        "=1+1",
        False,
    ]
    assert "".join(cell.data_type for cell in plain) == "nssndsb"
    assert ({cell.fill.fill_type for cell in plain}, {cell.fill.fill_type for cell in marked}) == (
        {None},
        {"solid"},
    )


def test_a_cell_that_a_workbook_would_cut_is_refused():
    with pytest.raises(ConfigError, match="32,767 characters"):
        write([{"text": "a" * 40_000}], "out.xlsx")
    assert list(Path().iterdir()) == []


def test_only_reames_own_unedited_file_is_replaced():
    OUT.write_text("prices")
    with pytest.raises(ConfigError, match="Reame did not write it"):
        write([{"a": 1}])
    write([{"a": 1}], overwrite=True)
    write([{"a": 2}])
    OUT.write_text(corrected := OUT.read_text().replace("2", "3"))
    with pytest.raises(ConfigError, match="edited since"):
        write([{"a": 4}])
    assert (OUT.read_text(), list(Path().iterdir())) == (corrected, [OUT])


def test_a_sample_replaces_only_a_sample():
    for is_sample in (True, True, False):
        write([{"a": 1}], is_sample=is_sample)
    with pytest.raises(ConfigError, match="holds a whole job"):
        write([{"a": 2}], is_sample=True)


def test_an_edit_made_while_the_job_runs_is_kept():
    with claiming(write([{"a": 1}])) as file:
        OUT.write_text("corrected")
        with pytest.raises(ConfigError, match="edited since"), file.writing(["a"]):
            pass
    assert OUT.read_text() == "corrected"


def test_an_output_has_one_writer_at_a_time():
    with claiming(OUT) as file, file.writing(["a"]) as add:
        add({"a": "first"})
        with pytest.raises(ConfigError, match="Another 'reame batch' is writing"):
            write([{"a": "second"}], overwrite=True)
    assert OUT.read_bytes() == b"\xef\xbb\xbfa\r\nfirst\r\n"
