import datetime
import json
from pathlib import Path

import openpyxl
import pypdf
import pytest

from reame import ConfigError
from reame.files.inputs import read_rows
from tests.support.batches import write_pdf, write_workbook

CLEAN = 'ID,Title,Note\n1,"Café, closed","said ""no""\nand left"\n2,Late; again,\n'
ROWS = [
    {"ID": "1", "Title": "Café, closed", "Note": 'said "no"\nand left'},
    {"ID": "2", "Title": "Late; again", "Note": ""},
]
SEMICOLONS = 'ID;Title;Note\n1;Café, closed;"said ""no""\nand left"\n2;"Late; again";\n'


def rows_of(content, wanted=("title",), name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_rows(Path(name), wanted))


@pytest.mark.parametrize("wanted", [["title"], []])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        f"sep=;\n{SEMICOLONS}",
        'ID\tTitle\tNote\n1\tCafé, closed\t"said ""no""\nand left"\n2\tLate; again\t\n',
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("again", "again\0"),
        "\n,,\n" + CLEAN.replace("\n2", "\n\n,,\n2") + "\n\n",
        f"Title\n\n{CLEAN}",
        f"Open tickets,,\n,,\n{CLEAN}",
        CLEAN.replace("ID,Title,Note", " ID , Title ,Note,,"),
    ],
    ids=repr,
)
def test_a_table_reads_the_same_however_it_was_saved(content, wanted):
    assert [(row.fields, row.error) for row in rows_of(content, wanted)] == [(row, "") for row in ROWS]


def test_the_encoding_is_judged_by_the_whole_file():
    rows = rows_of(("title\n" + "plain\n" * 20_000 + "Café\n").encode("cp1252"))
    assert rows[-1].fields == {"title": "Café"}


def test_commas_in_a_lone_column_are_text():
    assert [row.fields["Title"] for row in rows_of("Title\nOne, two\nThree, four\n")] == [
        "One, two",
        "Three, four",
    ]


def test_a_broken_row_fails_alone():
    rows = rows_of('id,title\n1,"never closed\n2,fine\n3,too,many\n4,"Urgent" she said\n5\n6,"a\nb"\n')
    assert [(row.fields["id"], bool(row.error)) for row in rows] == [(n, n in "13") for n in "123456"]
    assert "'many'" in rows[2].error
    assert rows[3].fields["title"] == '"Urgent" she said'


def test_columns_without_a_name_of_their_own_are_kept():
    [row] = rows_of(",title,n,n\n0,title,b,c\n")
    assert row.fields == {"column 1": "0", "title": "title", "n": "b", "n (4)": "c"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            SEMICOLONS.replace("Title", "Subject"),
            "no column 'title'. The columns are: 'ID', 'Subject', 'Note'",
        ),
        ('{"id": 1}\n{"subject": "a"}\n', "no column 'title'. The columns are: 'id', 'subject'"),
        ("title,title\na,b\n", "Two columns"),
        ("Title,TITLE\na,b\n", "could be any of"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
        (b"PK\x03\x04 and no more", "cannot be read as xlsx"),
    ],
)
def test_a_file_that_cannot_serve_is_explained(content, words):
    with pytest.raises(ConfigError, match=words):
        rows_of(content)


def test_json_lines_keep_their_types_and_a_bad_line_fails_alone():
    rows = rows_of('{"Title": "a", "n": [1], "x": NaN}\n\n{"title": \n7\n', name="in.jsonl")
    assert rows[0].fields == {"Title": "a", "n": [1], "x": None}
    assert [row.error.partition(" is")[0] for row in rows] == ["", "Line 3", "Line 4"]


def test_a_json_array_is_read_as_its_items():
    assert [row.fields for row in rows_of(json.dumps(ROWS, indent=2), name="in.json")] == ROWS


def test_a_workbook_is_read_from_the_sheet_with_the_columns():
    table = [["Report"], [], ["ID", "Title", "Day", "Sum"], [7, "a", datetime.date(2024, 3, 1), 0.1 + 0.2]]
    path = write_workbook(Path("in.xlsx"), Cover=[["Read me"]], Data=table)
    [row] = read_rows(path, ["title"])
    assert row.fields == {"ID": "7", "Title": "a", "Day": "2024-03-01", "Sum": "0.3"}


def test_a_folder_gives_a_row_for_each_file_and_no_text_for_a_scan(tmp_path):
    (folder := tmp_path / "in" / "more").mkdir(parents=True)
    (folder / "a.txt").write_bytes("Café\r\nbill".encode("cp1252"))
    write_pdf(folder / "b.pdf", "Total: 5 €", "Thanks")
    write_pdf(folder / "c.pdf", None)
    write_pdf(folder / "d.pdf", "Cover", None)
    (folder / "e.pdf").write_bytes(b"%PDF-1.4 cut")
    (folder / ".hidden").write_text("no")
    a, b, c, d, e = read_rows(folder.parent, ["text"])
    assert (a.fields, a.content) == ({"file": "more/a.txt"}, {"text": "Café\nbill"})
    assert b.content == {"text": "Total: 5 €\n\nThanks"}
    assert ("no text" in c.error, "Page 2" in d.error, "cannot be read" in e.error) == (True, True, True)


@pytest.mark.parametrize(
    ("password", "text", "error"), [("", "Total", ""), ("x", None, "The PDF needs a password.")]
)
def test_a_protected_pdf_is_read_if_it_opens_without_a_password(password, text, error):
    locked = pypdf.PdfWriter(clone_from=write_pdf(Path("plain.pdf"), "Total"))
    locked.encrypt(password, "owner", algorithm="AES-256")
    locked.write("locked.pdf")
    [row] = read_rows(Path("locked.pdf"), ["text"])
    assert (row.content.get("text"), row.error) == (text, error)


@pytest.mark.parametrize(
    "rows", ["1,phone,a\n2,email,b\n3,web,c\n", "Al,phone,a\nBo,email,b\nCy,phone,c\nDi,email,d\n"]
)
def test_a_cell_that_spells_a_missing_column_is_not_taken_for_the_header(rows):
    with pytest.raises(ConfigError, match=r"no column 'email'\. The columns are: 'From', 'Channel', 'Body'"):
        rows_of(f"From,Channel,Body\n{rows}", ["email"])


@pytest.mark.parametrize(
    ("above", "second"),
    [("Report,Open tickets", "Note"), ("Made on,2024-03-05", "2024"), ("Report,", "2024")],
)
def test_a_title_block_as_wide_as_the_table_is_skipped(above, second):
    [row] = rows_of(f"{above}\nTitle,{second}\na,1\n")
    assert row.fields == {"Title": "a", second: "1"}


def test_a_name_that_is_made_up_never_replaces_a_real_one():
    [row] = rows_of("title,column 3,\na,b,c\n")
    assert row.fields == {"title": "a", "column 3": "b", "column 3 (3)": "c"}


def test_a_note_beside_a_workbooks_table_is_a_column_without_a_name():
    path = write_workbook(Path("in.xlsx"), Data=[["ID", "Title"], [1, "a", None, "call back"], [2, "b"]])
    assert [(row.fields, row.error) for row in read_rows(path, ["title"])] == [
        ({"ID": "1", "Title": "a", "column 4": "call back"}, ""),
        ({"ID": "2", "Title": "b"}, ""),
    ]


def test_a_workbooks_percentages_are_read_as_they_are_shown():
    book = openpyxl.load_workbook(write_workbook(Path("in.xlsx"), Data=[["Rate"], [0.07], [1]]))
    book["Data"]["A2"].number_format = book["Data"]["A3"].number_format = "0%"
    book.save("in.xlsx")
    assert [row.fields["Rate"] for row in read_rows(Path("in.xlsx"), ["rate"])] == ["7%", "100%"]


def test_two_stray_quotes_in_tsv_do_not_swallow_the_rows_between():
    rows = rows_of('id\ttitle\n1\t"Broken lamp\n2\tfine\n3\tscreen 27"\n4\t"a\nb"\n')
    assert [(row.fields["title"], bool(row.error)) for row in rows] == [
        ('"Broken lamp', True),
        ("fine", False),
        ('screen 27"', False),
        ("a\nb", False),
    ]


def test_a_flaw_in_one_cells_quotes_leaves_the_other_cells_whole():
    rows = rows_of('id,title,note\n"1" , "a, ""b""" ,\n"2","Urgent" she said,"c, d"\n')
    assert [(list(row.fields.values()), row.error) for row in rows] == [
        (["1", 'a, "b"', ""], ""),
        (["2", '"Urgent" she said', "c, d"], ""),
    ]


@pytest.mark.parametrize(
    "end", ['{"title": "c"}\n', "]\n", f'{{"n": {"1" * 5000}}}]'], ids=["cut", "comma", "huge"]
)
def test_a_broken_json_array_is_refused_whole(end):
    with pytest.raises(ConfigError, match="JSON array cannot be read"):
        rows_of('[\n{"title": "a"},\n{"title": "b"},\n' + end, name="in.json")


def test_an_array_on_the_first_of_several_lines_fails_alone():
    rows = rows_of('[{"title": "a"}]\n{"title": "b"}\n', name="in.jsonl")
    assert [(row.fields, bool(row.error)) for row in rows] == [({}, True), ({"title": "b"}, False)]
