"""CSV, TSV and JSON."""

import csv
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reame import ConfigError
from reame.files import limits
from tests.support.files import read, saved

CLEAN = 'ID,Title,Note\n1,"Café, closed","said ""no""\nand left"\n2,Late; again,\n'
ROWS = [
    {"ID": "1", "Title": "Café, closed", "Note": 'said "no"\nand left'},
    {"ID": "2", "Title": "Late; again", "Note": ""},
]
SEMICOLONS = 'ID;Title;Note\n1;Café, closed;"said ""no""\nand left"\n2;"Late; again";\n'


def rows_of(content, wanted=("title",), name="in.csv"):
    return read(saved(content, name), wanted).rows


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
        f"```csv\n{CLEAN}```\n",
        f"Account,123,\nPeriod,March,\n\n{CLEAN}",
        f"{CLEAN}Total,2 tickets,\n,,15\n",
        f"{CLEAN}Total,,2\n\nExported by the help desk\n",
        CLEAN.replace("\n2,", '\n\ufeff"ID","Title","Note"\n2,'),
        CLEAN.replace("Note\n", "Note\n[no],text,text\n"),
        CLEAN.replace("Note\n", "Note\n$,,\n"),
        'sep=~\nID~Title~Note\n1~Café, closed~"said ""no""\nand left"\n2~Late; again~\n',
        f"Open tickets,,\n,,\n{CLEAN}",
        CLEAN.replace("ID,Title,Note", " ID , Title ,Note,,"),
    ],
    ids=repr,
)
def test_a_table_reads_the_same_however_it_was_saved(content, wanted):
    assert [(row.fields, row.error) for row in rows_of(content, wanted)] == [(row, "") for row in ROWS]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("last", ["café", "£5", "Müller", "don\u2019t"])
def test_the_only_accent_may_come_after_megabytes(encoding, last):
    found = read(saved(("title\n" + f"{'plain words ' * 1000}\n" * 200 + f"{last}\n").encode(encoding)))
    assert found.fields[-1] == {"title": last}
    assert ("as Windows-1252" in found.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("cp1250", ["Opłata za prąd została pobrana", "Proszę o zwrot pieniędzy", "Przesyłka nie dotarła"]),
        ("cp1251", ["Карта не пришла", "Прошу вернуть деньги", "Приложение не открывается"]),
        ("cp932", ["カードがまだ届きません", "返金をお願いします", "画面が壊れています"]),
    ],
)
def test_another_language_may_come_after_many_rows_of_ascii(encoding, titles, ending):
    content = ending.join(["title", *["My card has not arrived yet"] * 2000, *titles])
    assert read(saved(content.encode(encoding))).values[-3:] == [[title] for title in titles]


@pytest.mark.parametrize("plain_rows", [0, 5000])
@pytest.mark.parametrize("title", ["Café crème", "Карта не пришла", "返金をお願いします"])
def test_a_stray_byte_does_not_garble_utf8(title, plain_rows):
    content = ("title\n" + "plain words\n" * plain_rows + f"{title}\n").encode() + b"caf\xe9 noir\n"
    with pytest.raises(ConfigError, match=r"UTF-8 with a stray byte.*--encoding utf-8"):
        read(saved(content))


def test_a_stray_byte_after_much_utf8_costs_one_row():
    found = read(saved(("title\n" + "Café crème\n" * 5000).encode() + b"caf\xe9 noir\n"), ["title"])
    assert found.values[:5000] == [["Café crème"]] * 5000
    assert "'title' is not valid utf-8" in found.errors[-1]


def test_a_file_too_large_to_detect_needs_its_encoding(monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_BYTES", 10)
    with pytest.raises(ConfigError, match="Give --encoding"):
        read(saved(CLEAN))
    assert read(saved(CLEAN), encoding="utf-8").fields == ROWS


def test_a_stray_byte_in_a_given_encoding_costs_one_row():
    content = "title,note\nCafé crème brûlée,é\n".encode() + b"caf\xe9,\nfine,\xe9\n"
    found = read(saved(content), ["title"], encoding="utf-8")
    assert found.values[0] == ["Café crème brûlée", "é"]
    assert ["'title' is not valid utf-8" in error for error in found.errors] == [False, True, False]
    assert "'note' is not valid utf-8" in found.rows[2].doubt


@pytest.mark.parametrize(
    "content",
    ["title\nIl pacco è già arrivato, però è rotto\n".encode("cp1252"), "title\né\n".encode() + b"caf\xe9\n"],
)
def test_an_encoding_that_may_be_misjudged_is_named(content):
    assert "If letters come out wrong, give --encoding." in read(saved(content)).notes


def test_the_encoding_may_be_given():
    assert read(saved("title\nŽluť\n".encode("iso8859-2")), encoding="iso8859-2").values == [["Žluť"]]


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
        ("Title,TITLE\na,b\n", "could be any of"),
        (b"\x7fELF\2\1\1\0\0\0", "not text"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
        (b"PK\x03\x04 and no more", "damaged or cut short"),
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


def numbered(count, start=1, more=""):
    return "".join(f"{n},ticket {n}{more}\n" for n in range(start, start + count))


@pytest.mark.parametrize("wanted", [[], ["title"], ["title", "team"]])
def test_two_exports_that_were_joined_keep_all_their_rows(wanted):
    found = read(saved(f"id,title\n{numbered(15)}id,title,team\n{numbered(60, 16, ',late')}"), wanted)
    assert [row["id"] for row in found.fields] == [str(n) for n in range(1, 76)]
    assert (found.values[0], found.values[-1]) == (["1", "ticket 1"], ["75", "ticket 75", "late"])
    assert "The header is line 1" in found.notes
    assert "Skipped 1 line as a repeated header: line 17" in found.notes


@pytest.mark.parametrize("between", ["", "ref,subject,team\n"])
def test_rows_above_wider_ones_are_never_taken_for_a_title(between):
    found = read(saved(f"id,title\n{numbered(15)}{between}{numbered(60, 16, ',late')}"))
    assert (found.values[0], found.errors[:15]) == (["1", "ticket 1"], [""] * 15)
    assert all("more cells than the header" in error for error in found.errors[15:])


def test_stray_quotes_in_a_lone_column_leave_a_doubt():
    assert "join 3 lines" in rows_of('title\n"Urgent\nfine\nnew monitor 27"\n')[0].doubt


@pytest.mark.parametrize(
    "titles", [['"Urgent', *["fine"] * 38, 'new monitor 27"', "last"], ["lamp", '"', '"', "desk"]]
)
def test_stray_quotes_in_a_lone_column_swallow_no_row(titles):
    assert read(saved("\n".join(["title", *titles]))).values == [[title] for title in titles]


def test_lines_that_quotes_join_are_named():
    found = read(saved('title\n"Urgent\nfine\nhe said no"\nlast\n'))
    assert found.values == [["Urgent\nfine\nhe said no"], ["last"]]
    assert "Joined 2 lines to the row above, as part of a quoted cell: lines 2-4." in found.notes


def test_a_later_export_may_have_its_columns_in_another_order():
    found = read(saved(f"ID,Title\n{numbered(60)}title,id\nlast,61\n"))
    assert (len(found.rows), found.fields[-1]) == (61, {"ID": "61", "Title": "last"})


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("key", ["{}", "T-{}", "Ann"])
def test_two_stray_quotes_far_apart_swallow_no_row(key, ending):
    titles = ['"Urgent: screen broken', *["fine"] * 38, 'new monitor 27"', "last"]
    lines = ["id,title", *(f"{key.format(n)},{title}" for n, title in enumerate(titles, start=1))]
    found = read(saved(ending.join(lines)))
    assert [row["title"] for row in found.fields] == titles
    assert [n for n, error in enumerate(found.errors) if error] == [0]


@pytest.mark.parametrize("rows", ['1,lamp,a\n2,",b\n3,",c\n', 'Al,lamp,a\nBo,",b\nCy,",c\n'])
def test_ditto_marks_lose_no_row(rows):
    found = read(saved(f"who,title,note\n{rows}"))
    assert [row[1:] for row in found.values] == [["lamp", "a"], ['"', "b"], ['"', "c"]]
    assert [bool(row.doubt) for row in found.rows] == [False, True, True]


@pytest.mark.parametrize(
    ("row", "is_doubtful"),
    [
        ('1,"Hello\nThanks, Ann"', False),
        ('1,"Total\n12,50"', False),
        ('Al,"1 Main St, Flat 2\nLeeds, UK"', False),
        ('Al,"a\nBo,b"', True),
    ],
)
def test_a_cell_of_several_lines_stays_whole(row, is_doubtful):
    [found] = rows_of(f"who,title\n{row}\n")
    assert (found.fields["title"], bool(found.doubt)) == (row.split('"')[1], is_doubtful)


@pytest.mark.parametrize(
    "cell", ['"' + "3,word\n" * 1000 + '"', "x" * 5000, '"' + "x" * 5000], ids=["quoted", "bare", "open"]
)
def test_a_cell_over_the_limit_fails_its_row_alone(monkeypatch, cell):
    monkeypatch.setattr(limits, "TEXT_BYTES", 1000)
    found = read(saved(f"id,title\n1,{cell}\n2,fine\n"))
    assert [
        (row[0], "over the limit" in error) for row, error in zip(found.values, found.errors, strict=True)
    ] == [
        ("1", True),
        ("2", False),
    ]


def test_an_open_quote_in_a_file_beyond_the_limit_costs_one_row(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 1000)
    found = read(saved(f'id,title\n1,"open\n{numbered(500, 2)}'))
    assert (len(found.rows), sum(map(bool, found.errors))) == (501, 1)


def test_columns_of_one_name_all_reach_the_prompt():
    [row] = rows_of("Key,Comment,Comment\nP-1,Seen,Fixed\n", ["comment"])
    assert row.fields == {"Key": "P-1", "Comment": "Seen", "Comment (3)": "Fixed"}
    assert row.content == {"Comment": "Seen\nFixed"}


def test_a_header_of_two_rows_names_its_groups_where_it_must():
    found = read(saved("Item,Plan,,Actual,\n,Q1,Q2,Q1,Q2\nLamp,1,2,3,4\nDesk,5,6,7,8\n"))
    assert list(found.fields[0]) == ["Item", "Plan Q1", "Plan Q2", "Actual Q1", "Actual Q2"]
    assert len(found.rows) == 2


def test_a_surveys_descriptions_are_skipped_or_doubted():
    ids = '"{""ImportId"":""a""}","{""ImportId"":""b""}"\n'
    head, rows = "Id,Q1\nResponse ID,How many stars?\n", "R_1,2\nR_2,1\n"
    found = read(saved(head + ids + rows))
    assert (len(found.rows), "Skipped 2 lines as units or descriptions" in found.notes) == (2, True)
    assert [bool(row.doubt) for row in read(saved(head + rows)).rows] == [True, False, False]


def test_what_only_looks_like_totals_or_units_is_kept():
    found = read(saved("Firm,Sum\nAcme,n/a\nTotal,5\nShell,7\n"))
    assert [(row.fields["Firm"], bool(row.doubt)) for row in found.rows] == [
        ("Acme", False),
        ("Total", True),
        ("Shell", False),
    ]


def test_a_given_header_ends_all_guessing():
    assert read(saved("a,b\nFirm,Sum\nShell,7\nTotal,5\n"), header=2).values == [
        ["Shell", "7"],
        ["Total", "5"],
    ]


def test_a_text_file_is_a_document_unless_it_holds_a_table():
    letter = "Dear Ann,\n\nthe lamp came broken, and late.\nBob\n"
    for wanted in ([], ["text"]):
        assert [row.content for row in read(saved(letter, "in.txt"), wanted).rows] == [{"text": letter}]
        assert read(saved("id\ttext\n1\ta\n", "in.txt"), wanted).values == [["1", "a"]]


CELLS = st.lists(st.sampled_from([*"ab1 ,;\t|\"\n'é€", "\r\n", ", "]), max_size=8).map("".join)
SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@SEEDED
@given(
    table=st.integers(1, 3).flatmap(
        lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), min_size=1, max_size=6)
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    wanted=st.sampled_from([[], ["title"]]),
)
def test_any_table_in_any_dialect_comes_back_whole(
    tmp_path_factory, table, separator, quoting, ending, encoding, wanted
):
    rows = [[f"K{n}", *(cell.strip(" ") for cell in cells)] for n, cells in enumerate(table)]
    header = ["key", "title", "note", "more"][: len(rows[0])]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows([header, *rows])
    found = read(saved(text.getvalue().encode(encoding), tmp_path_factory.getbasetemp() / "any.csv"), wanted)
    assert found.fields == [
        dict(zip(header, (c.replace("\r\n", "\n") for c in row), strict=True)) for row in rows
    ]
    assert not any(found.errors)


ODD_LINES = ["id,title", "id,title,team", "Total,5", "```", "[no],text", "A remark here", "Report"]
ODD_CELLS = ["fine", "fine", '"open', 'inch 27"', '"', '"a, b"', "a,b,c", ""]


def lines_accounted_for(path, lines):
    found = read(saved("\n".join(lines), path))
    named = sum(map(int, re.findall(r"^(?:Skipped|Joined) (\d+)", found.notes, re.MULTILINE)))
    return (2 if "The header is lines" in found.notes else 1) + len(found.rows) + named


@SEEDED
@given(st.lists(st.sampled_from(ODD_LINES) | st.sampled_from(ODD_CELLS).map("#,{}".format), max_size=25))
def test_the_rows_out_and_those_named_are_the_rows_in(tmp_path_factory, lines):
    lines = ["id,title", *(line.replace("#", str(n)) for n, line in enumerate(lines))]
    assert lines_accounted_for(tmp_path_factory.getbasetemp() / "odd.csv", lines) == len(lines)


@SEEDED
@given(st.lists(st.sampled_from([*filter(None, ODD_CELLS), 'closed"', 'said ""no""']), max_size=25))
def test_no_line_of_a_lone_column_goes_unaccounted_for(tmp_path_factory, lines):
    assert lines_accounted_for(tmp_path_factory.getbasetemp() / "lone.csv", ["title", *lines]) == 1 + len(
        lines
    )
