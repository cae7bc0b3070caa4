"""The whole command, but for the model."""

import json
import re
import tracemalloc
from pathlib import Path

import pytest

from reame import ConfigError
from reame.batch.work import Answer
from tests.support.batches import read_csv, read_lines, request_line, said, write_lines
from tests.support.constraints import closed

pytestmark = pytest.mark.usefixtures("parrot")
JOB = ("model", "in.csv", "-o", "out.csv", "--prompt", "{title}")
OUT = Path("out.csv")


def sheet(*titles, header="id,title"):
    Path("in.csv").write_text("\n".join([header, *(f"{n},{title}" for n, title in enumerate(titles, 1))]))


def labelled(label, confidence):
    return said(label, classification={"label": label, "confidence": confidence, "runner_up": "other"})


def test_rows_are_computed_sorted_and_once_and_come_out_in_order(batch, parrot):
    sheet("b 2", "a", "b 1", "a")
    done = batch(*JOB)
    assert parrot.asked == ["a", "b 1", "b 2"]
    assert [list(row.values()) for row in read_csv(OUT)] == [
        [str(n), title, title.upper(), ""] for n, title in enumerate(["b 2", "a", "b 1", "a"], 1)
    ]
    assert done.status == 0
    assert re.search(r"4 of 4 rows, [\d,]+ an hour, .* left", done.err)


def test_equal_rows_get_answers_of_their_own_when_those_are_random(batch, parrot):
    sheet("a", "a")
    for _ in range(2):
        batch(*JOB, "--temperature", 1)
    assert parrot.asked == ["a", "a"]


def test_an_edit_costs_only_the_rows_that_changed(batch, parrot):
    sheet("a", "b", "c")
    batch(*JOB)
    sheet("new", "c", "b!", "a")
    batch(*JOB)
    assert parrot.asked[3:] == ["b!", "new"]
    assert [row["output"] for row in read_csv(OUT)] == ["NEW", "C", "B!", "A"]


def test_another_prompt_or_model_is_noticed(batch, parrot):
    sheet("a")
    batch(*JOB)
    assert "The prompt or an option has changed" in batch(*JOB, "--system", "Be brief.").err
    parrot.model = "another"
    assert "The model, its settings or the scoring has changed" in batch(*JOB, "--system", "Be brief.").err
    assert parrot.asked == ["a"] * 3


def test_a_bad_row_fails_alone_and_is_tried_again(batch, parrot):
    sheet("long", "", "fine")
    parrot.reply = lambda text: (
        Answer(400, {"error": {"message": "Too long."}}) if text == "long" else said("ok")
    )
    done = batch(*JOB)
    assert (done.status, "2 rows failed" in done.err) == (1, True)
    assert [(row["output"], row["error"]) for row in read_csv(OUT)] == [
        ("", "Too long."),
        ("", "The row has nothing in 'title'."),
        ("ok", ""),
    ]
    batch(*JOB)
    assert parrot.asked == ["fine", "long", "long"]


def test_a_stray_byte_fails_its_own_row(batch):
    Path("in.csv").write_bytes("title\nééé\n".encode() + b"caf\xe9\n")
    batch(*JOB, "--encoding", "utf-8")
    assert [(row["output"], bool(row["error"])) for row in read_csv(OUT)] == [("ÉÉÉ", False), ("", True)]


def test_text_never_becomes_a_formula(batch):
    texts = ["=1+1", "+a", "-a", "@a", " =a", "-12.5"]
    write_lines(Path("in.jsonl"), [{"title": text, "=head": 1} for text in texts])
    batch("model", "in.jsonl", *JOB[2:])
    rows = read_csv(OUT)
    assert [row["title"] for row in rows] == ["'=1+1", "'+a", "'-a", "'@a", "' =a", "-12.5"]
    assert (rows[0]["output"], rows[0]["'=head"]) == ("'=1+1", "1")


def test_the_users_own_columns_are_never_overwritten(batch, parrot):
    sheet("a,mine", header="id,title,Label")
    parrot.reply = lambda text: labelled("x", 0.9)
    batch(*JOB, "--labels", "x,other", "-o", "out.jsonl")
    added = {"output": "x", "output_label": "x", "confidence": 0.9, "runner_up": "other"}
    assert read_lines(Path("out.jsonl")) == [{"id": "1", "title": "a", "Label": "mine"} | added]


def test_labels_are_reviewed_least_sure_first(batch, parrot):
    sheet("0.7", "0.99", "", "0.4")
    parrot.reply = lambda text: labelled("x", float(text))
    batch(*JOB, "--labels", "x,other", "--review", "check.csv")
    assert [row["row"] for row in read_csv(Path("check.csv"))] == ["3", "4", "1"]


def test_fields_become_columns_and_doubtful_ones_are_reviewed(batch, parrot):
    Path("schema.json").write_text(json.dumps(closed(name={"type": "string"}, total={"type": "number"})))
    sheet('"Ann owes 1.234,50"', "Bob owes 7", "Cy owes 1", "Di")
    agreed = {"consensus": 2, "counted": 2, "fields": {}}
    by_name = {
        "Ann": said('{"name": "Ann", "total": 1234.5}', conclave=agreed),
        "Bob": said('{"name": "Eve", "total": 7}', conclave=agreed),
        "Cy ": said(
            '{"name": "Cy", "total": 1}', conclave=agreed | {"counted": 3, "fields": {"name": 3, "total": 2}}
        ),
        "Di": said('{"name": "D', "length", conclave=agreed),
    }.get
    parrot.reply = lambda text: by_name(text.removeprefix("Eve is an example. ")[:3])
    flags = ("--prompt", "Eve is an example. {title}", "--schema", "schema.json", "--best-of", 3)
    batch(*JOB, *flags, "--review", "check.jsonl")
    first = read_csv(OUT)[0]
    assert list(first) == [
        "id",
        "title",
        "output",
        "name",
        "total",
        "consensus",
        "not_found",
        "name_confidence",
        "total_confidence",
        "error",
    ]
    assert (first["name"], first["total"], first["not_found"]) == ("Ann", "1234.5", "")
    assert [(row["row"], row["why"][:32]) for row in read_lines(Path("check.jsonl"))] == [
        (4, "The answer was cut short. Raise "),
        (2, "not in the document: name"),
        (3, "split vote: 2 of 3, on total"),
    ]


def test_a_sample_reports_its_accuracy_and_the_full_run_reuses_it(batch, parrot):
    rows = [
        "sure 1,X",
        "sure 2,x",
        "unsure 1,y",
        "unsure 2,y",
        "unsure 3,x",
        *(f"new {n}," for n in range(20)),
    ]
    sheet(*rows, header="id,title,team")
    parrot.reply = lambda text: labelled("x", 0.6 if "unsure" in text else 0.99)
    report = batch(*JOB[:2], *JOB[4:], "--labels", "x,y", "--sample", 5, "--expect", "Team").out.splitlines()
    assert report[:-1] == [
        "Accuracy against 'Team': 60% (3 of 5)",
        "Most confused:",
        "     2  'y' taken for 'x'",
        "Accuracy by confidence:",
        "  0.95 to 1.00  100% (2 of 2)",
        "  0.50 to 0.80  33% (1 of 3)",
    ]
    assert "5 answered before, 20 to compute" in batch(*JOB, "--labels", "x,y").err
    assert len(parrot.asked) == 25


def test_the_time_of_the_whole_job_follows_from_the_sample(batch, parrot, monkeypatch):
    monkeypatch.setattr(
        "reame.batch.job.time", type("Clock", (), {"monotonic": lambda: 360 * len(parrot.asked)})
    )
    sheet(*range(105))
    for _ in range(2):
        assert (
            batch(*JOB, "--sample", 5).out == "The whole job has 105 rows, and will take about 10.0 h more.\n"
        )


def test_fixed_text_after_a_column_is_pointed_out(batch):
    sheet("twelve chars")
    assert "Fixed text" not in batch(*JOB).err
    warning = batch(*JOB, "--prompt", "{title} Which label?").err
    assert "about 3 tokens, or 50%" in warning
    assert "    Which label?\n    {title}\n" in warning


def test_a_folder_is_read_without_the_jobs_own_output(batch, parrot):
    Path("a.txt").write_text("text")
    for _ in range(2):
        batch("model", ".", "-o", "out.csv")
    assert read_csv(OUT) == [{"file": "a.txt", "output": "TEXT", "error": ""}]


def test_openai_format_is_answered_in_kind(batch):
    lines = [request_line("a", "one"), request_line("a", "two"), request_line("b", "x", stream=True), [1]]
    done = batch("model", write_lines(Path("in.jsonl"), lines), "-o", "out.jsonl")
    good, *bad = read_lines(Path("out.jsonl"))
    assert (done.status, good["custom_id"], good["error"]) == (1, "a", None)
    assert good["response"]["body"] == said("ONE").body
    assert [(line["custom_id"], line["error"]["code"]) for line in bad] == [
        (name, "invalid_request") for name in ("a", "b", None)
    ]


def test_memory_does_not_grow_with_the_input(batch, parrot):
    def peak(rows):
        sheet(*(f"{n} {'word ' * 200}" for n in range(rows)))
        parrot.reply = lambda text: parrot.asked.clear() or said(text)
        tracemalloc.start()
        batch(*JOB, "--review", "check.csv", "--encoding", "utf-8")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(2000) < peak(200) + 300_000


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (JOB[:4], r'"Tag: {title}". The columns are: \'id\', \'title\''),
        (JOB[1:], "Name a model"),
        ((*JOB[:2], *JOB[4:]), "Say where the rows go"),
        (("model", "absent.csv", *JOB[2:]), "does not exist"),
        ((*JOB, "-o", "in.csv"), "would be overwritten"),
        ((*JOB, "-o", "out.txt"), "must end in"),
        ((*JOB, "-o", "absent/out.csv"), "folder does not exist"),
        ((*JOB, "--review", "./out.csv"), "the same file"),
        ((*JOB, "--labels", "one"), "two or more"),
        ((*JOB, "--labels", "a,b", "--best-of", 3), "combined with --best-of"),
        ((*JOB, "--expect", "Title"), "would prove nothing"),
        ((*JOB, "--expect", "team"), "no column 'team'"),
        ((*JOB, "--server", "http://127.0.0.1", "--threads", 1), "--threads has no effect"),
        ((*JOB, "--server", "ftp://x"), "must be an address"),
    ],
)
def test_a_mistake_is_explained_before_any_work(batch, parrot, args, words):
    sheet("a ticket")
    with pytest.raises(ConfigError, match=words):
        batch(*args)
    assert (parrot.asked, OUT.exists()) == ([], False)


def test_a_number_beyond_any_float_leaves_the_output_json(batch, parrot):
    Path("schema.json").write_text(json.dumps(closed(total={"type": "number"})))
    Path("in.jsonl").write_text('{"title": "a", "n": 1e999}\n')
    parrot.reply = lambda text: said('{"total": 2e999}')
    batch("model", "in.jsonl", *JOB[2:], "--schema", "schema.json", "-o", "out.jsonl")
    [row] = read_lines(Path("out.jsonl"))
    assert (row["n"], row["total"], row["not_found"]) == ("1e999", "2e999", ["total"])


@pytest.mark.parametrize(
    ("given", "right", "wrong", "flags"),
    [
        ("A", "a", "A-", ["--labels", "A,A-"]),
        ("1.1", "1.1", "1.10", ["--labels", "1.1,1.10"]),
        ("on_hold", "On hold", "open", ["--labels", "on_hold,open"]),
        ("5 EUR", "5 eur", "-5 EUR", []),
    ],
)
def test_an_answer_that_only_resembles_the_right_one_is_wrong(batch, parrot, given, right, wrong, flags):
    sheet(f"a,{right}", f"b,{wrong}", header="id,title,grade")
    parrot.reply = lambda text: said(given)
    assert batch(*JOB, *flags, "--expect", "grade").out.splitlines() == [
        "Accuracy against 'grade': 50% (1 of 2)",
        "Most confused:",
        f"     1  {wrong!r} taken for {given!r}",
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_a_formula_after_any_separator_is_quoted_and_escaped(batch, parrot, name):
    write_lines(Path("in.jsonl"), [{"title": f"a{mark}=1+1"} for mark in ",;\t"] + [{"title": "\0=1"}])
    parrot.reply = lambda text: said('"ok"')
    batch("model", "in.jsonl", *JOB[2:], "-o", name)
    end = ',"""ok""",'.replace(",", "\t" if name == "out.tsv" else ",")
    titles = ['"a,\'=1+1"', '"a;\'=1+1"', '"a\t\'=1+1"', "'\0=1"]
    assert Path(name).read_text().splitlines()[1:] == [title + end for title in titles]
