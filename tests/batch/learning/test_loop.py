"""A sheet with some rows filled goes in, and a finished one comes out."""

import json
from pathlib import Path

import pytest

from reame import ConfigError
from reame.tasks.store import TaskStore
from tests.support.hosted import hosting
from tests.support.server import files_holding
from tests.support.sheets import TEXTS, TRUTH, another, load, save, sheet
from tests.support.tasks import start

JOB = "batch m in.csv -o out.csv --learn topic"


def test_the_blanks_are_filled_and_what_was_given_is_kept(reame, reame_home):
    rows = load(sheet())
    rows[0]["topic"] = "BILLING"
    save("in.csv", rows)
    done = reame(JOB)
    out = load("out.csv")
    assert list(out[0])[:5] == ["id", "text", "topic", "topic_confidence", "topic_source"]
    assert [row["topic"] for row in out] == ["BILLING", *(TRUTH[text] for text in TEXTS[1:40])]
    assert [row["topic_source"] for row in out] == ["given"] * 30 + ["learned"] * 10
    assert all(0.5 < float(row["topic_confidence"]) < 1 for row in out[30:])
    assert "'topic' is one label, learned from 30 examples. Expect 100% right" in done.out
    assert (done.status, TaskStore(reame_home).names()) == (0, [])


def test_the_review_list_has_the_rows_that_are_not_sure_least_sure_first(reame):
    sheet()
    reame(JOB, "--precision", 0.999)
    review = load("out.review.csv")
    assert sorted(int(row["row"]) for row in review) == list(range(31, 41))
    confidences = [float(row["topic_confidence"]) for row in review]
    assert confidences == sorted(confidences)
    reame(JOB, "--precision", 0.8)
    assert len(load("out.review.csv")) < 5


def test_tomorrows_sheet_needs_only_the_task(reame, taught):
    sheet()
    reame(JOB, "--task", "Mail", "--prompt", "Ticket: {text}")
    save("next.xlsx", [{"Text": text, "n": 1} for text in TEXTS[50:60]])
    reame("batch m next.xlsx -o next.jsonl --task mail")
    assert [row["topic"] for row in load("next.jsonl")] == [TRUTH[text] for text in TEXTS[50:60]]
    assert len(taught()) == 30
    assert reame("run m --task mail", TEXTS[70]).out == f"{TRUTH[TEXTS[70]]}\n"
    assert "topic: given" in reame("run m --task mail", TEXTS[0]).err


def test_stored_answers_follow_the_tasks_version(reame):
    sheet()
    reame(JOB, "--task", "mail")
    assert "10 answered before, 0 to compute" in reame(JOB, "--task", "mail").err
    save("new.csv", [{"text": text, "topic": TRUTH[text].upper()[:4]} for text in TEXTS[:30]])
    reame("task teach mail new.csv")
    sheet(filled=0)
    assert "10 rows: 10 to compute" in reame(JOB, "--task", "mail").err
    assert {row["topic"] for row in load("out.csv")} == {"BILL", "SHIP", "ACCO"}


def test_with_no_examples_the_most_varied_rows_are_offered_and_no_model_is_loaded(reame, loads):
    sheet(rows=60, filled=0)
    assert "reame task teach mail out.review.csv" in reame(JOB, "--task", "mail").err
    review = load("out.review.csv")
    assert (len(review), len(load("out.csv")), loads) == (30, 60, [])
    save("filled.csv", [row | {"topic": TRUTH[row["text"]]} for row in review[:25]] + review[25:])
    assert "25 new" in reame("task teach mail filled.csv").err
    reame("batch m in.csv -o out.csv --task mail")
    assert sum(row["topic"] == TRUTH[row["text"]] for row in load("out.csv")) > 55


def test_contradictions_are_named_and_listed(reame):
    rows = load(sheet(rows=70, filled=60))
    rows[3]["topic"] = another(rows[3]["topic"])
    save("in.csv", [*rows, rows[7] | {"topic": another(rows[7]["topic"])}])
    done = reame(JOB)
    assert "Row 8 and Row 71 have the same text" in done.err
    assert "Row 4: Its 'topic' is 'account', but the other examples suggest 'billing'" in done.err
    assert [row["row"] for row in load("out.review.csv")][:3] == ["4", "8", "71"]
    reame(JOB, "--examples", save("seen.csv", [load("out.review.csv")[0] | {"checked": "x"}]))
    assert [row["row"] for row in load("out.review.csv")][:2] == ["8", "71"]


def test_one_label_only_is_named_and_rows_to_fill_in_are_offered(reame):
    sheet(filled=1)
    done = reame(JOB)
    assert (done.status, len(load("out.review.csv"))) == (1, 30)
    assert "'topic' has only one label, 'billing'" in done.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--learn topik", "no column 'topik' to learn. The columns are: 'id', 'text', 'topic'"),
        ("--learn text", "The prompt shows 'text'"),
        ("--learn topic --prompt {titel}", "no column 'titel'"),
        ("--task nail", "There is no task 'nail'"),
        ("--learn topic --best-of 3", "--best-of has no effect with --learn"),
        ("--teacher http://127.0.0.1", "--teacher has no effect without --learn"),
        ("--learn topic --teacher-key k", "without --teacher"),
        ("--learn topic --examples other.csv", "other.csv has no column 'topic'"),
        ("--learn topic --examples other.csv --review other.csv --overwrite", "would be overwritten"),
        ("--learn topic --expect topic", "leaves none to learn from"),
    ],
)
def test_a_mistake_is_named_before_any_model_is_loaded(reame, loads, reame_home, flags, message):
    sheet()
    save("other.csv", [{"text": "a b", "kind": "c"}])
    with pytest.raises(ConfigError, match=message):
        reame(f"batch m in.csv -o out.csv {flags}")
    assert (loads, Path("out.csv").exists(), TaskStore(reame_home).names()) == ([], False, [])


def test_expect_tests_on_rows_that_are_not_learned_from(reame):
    rows = load(sheet(rows=12, first=100))
    rows[0]["topic"] = another(rows[0]["topic"])
    save("in.csv", rows)
    sheet("examples.csv", rows=30)
    assert (
        "Accuracy against 'topic': 92% (11 of 12)"
        in reame(JOB, "--examples", "examples.csv", "--expect", "topic").out
    )
    assert [row["topic"] for row in load("out.csv")] == [row["topic"] for row in rows]


def test_a_sample_is_held_out_and_the_other_rows_teach(reame):
    sheet(rows=60, filled=40)
    done = reame(JOB, "--sample", 8, "--expect", "topic")
    assert "learned from 32 examples" in done.out
    assert "100% (8 of 8)" in done.out
    assert "The whole job has 60 rows" in done.out
    assert len(load("out.csv")) == 8


def orders(folder, numbers):
    Path(folder).mkdir()
    for n in numbers:
        Path(folder, f"{n % 100}.txt").write_text(f"Order {'x' * (n % 4)} total {100 + 37 * n} due")
    return {f"{n % 100}.txt": str(100 + 37 * n) for n in numbers}


def test_a_folder_is_learned_from_a_table_that_names_its_files(reame, taught, reame_home):
    totals = orders("monday", range(24))
    rows = [{"file": file, "total": total, "note": ""} for file, total in totals.items()][:20]
    rows[1]["file"] = "1"
    save("labels.csv", [*rows[:19], rows[19] | {"total": "5"}, rows[0] | {"file": "gone.txt"}])
    done = reame("batch m monday -o out.csv --learn total --examples labels.csv --task orders")
    assert "'total' is a value copied from the text" in done.out
    assert "19.txt: Its 'total' is '5', which is not in its text" in done.err
    assert ("gone.txt: There is no such file" in done.err, done.status) == (True, 1)
    assert {row["file"]: row["total"] for row in load("out.csv")} == totals | {"19.txt": "5"}

    orders("tuesday", range(100, 103))  # Its files have the names of Monday's.
    reame("batch m tuesday -o tuesday.csv --task orders")
    save("edited.xlsx", [load("tuesday.csv")[0] | {"total": ""}])
    reame("task teach orders edited.xlsx")
    assert taught("orders")[Path("tuesday/0.txt").read_text()] == {"total": None}

    reame("forget monday/3.txt")
    assert (len(taught("orders")), files_holding(reame_home, "total 211 due")) == (20, [])
    reame("forget monday")
    assert len(taught("orders")) == 1


def test_a_blank_copied_field_is_absent_and_a_blank_label_is_not_given(reame, taught):
    rows = [
        {"text": f"{text} no {n}7", "topic": TRUTH[text], "no": f"{n}7"} for n, text in enumerate(TEXTS[:12])
    ]
    save("in.csv", [*rows[2:], rows[0] | {"topic": ""}, rows[1] | {"no": ""}])
    reame(JOB, "--learn", "no", "--task", "mail")
    assert taught()[rows[0]["text"]] == {"no": "07"}
    assert taught()[rows[1]["text"]] == {"topic": rows[1]["topic"], "no": None}
    first, second = load("out.csv")[-2:]
    assert (first["topic_source"] != "given", second["no_source"], second["no"]) == (True, "given", "")


def test_a_schema_names_the_fields_and_their_labels(reame):
    rows = load(sheet())
    save("in.csv", [rows[0] | {"topic": "biling"}, *rows[1:]])
    schema = {"type": "object", "properties": {"topic": {"enum": sorted(set(TRUTH.values()))}}}
    Path("schema.json").write_text(json.dumps(schema))
    done = reame("batch m in.csv -o out.csv --task mail --schema schema.json")
    assert "Row 1: Its 'topic' is 'biling', which is not among the field's labels" in done.err


def test_a_server_gives_what_this_process_does_and_keeps_only_a_named_task(reame, loads, taught):
    sheet()
    reame(JOB)
    with start() as engine, hosting(engine, api_key="key", max_queue=1) as server:
        there = ["--server", server.url, "--api-key", "key"]
        reame("batch in.csv -o served.csv --learn topic", *there)
        assert (Path("served.csv").read_bytes(), engine.tasks.names()) == (Path("out.csv").read_bytes(), [])
        reame("batch in.csv -o served.csv --learn topic --task mail", *there)
        sheet("more.csv", rows=5, first=50)
        assert "35 examples: 5 new" in reame("task teach mail more.csv", *there).err
        assert "learned from 30 examples" in reame("task show mail", *there).out
        reame("forget in.csv")
        assert len(taught()) == 5
        reame("task delete mail", *there)
        assert "no tasks" in reame("task list", *there).out
    assert len(loads) == 1
