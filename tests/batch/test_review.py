import json
from pathlib import Path

import pytest

from reame import ConfigError
from tests.support.batches import read_csv, read_lines, said, write_lines
from tests.support.constraints import closed

JOB = ("model", "in.jsonl", "-o", "out.jsonl", "--prompt", "{text}", "--review", "check.csv")
EXTRACT = (*JOB, "--schema", "schema.json")
RECEIPT = closed(total={"type": "number"}, phone={"type": ["string", "null"]}, paid={"type": "boolean"})


def extracted(confidences=(), **values):
    return said(json.dumps(values), confidences=dict.fromkeys(values, 0.99) | dict(confidences))


def listed():
    return {int(row["row"]): row["why"] for row in read_csv(Path("check.csv"))}


@pytest.fixture(autouse=True)
def schema(in_a_folder):
    Path("schema.json").write_text(json.dumps(RECEIPT))


def test_a_field_of_any_type_is_listed_for_a_low_confidence(batch, parrot):
    write_lines(Path("in.jsonl"), [{"text": f"{name} 5 or 7"} for name in ("none", "total", "paid")])
    parrot.reply = lambda text: extracted({text.split()[0]: 0.4}, total=5, phone=None, paid=True)
    report = batch(*EXTRACT).err
    assert listed() == {2: "low confidence: total", 3: "low confidence: paid"}
    assert [row["total_confidence"] for row in read_lines(Path("out.jsonl"))] == [0.99, 0.4, 0.99]
    assert all(part in report for part in ("unchecked", "--expect", "--learn"))


def test_a_lone_candidate_that_was_not_cut_short_is_no_majority(batch, parrot):
    write_lines(Path("in.jsonl"), [{"text": "1"}, {"text": "3"}])
    parrot.reply = lambda n: said("7", conclave={"consensus": int(n), "counted": int(n), "fields": {}})
    batch(*JOB, "--best-of", 5)
    assert listed() == {1: "split vote: 1 of 5"}


def test_an_empty_list_of_free_text_is_said_to_prove_nothing(batch, parrot):
    write_lines(Path("in.jsonl"), [{"text": "Hello"}])
    assert "Free text has no confidence" in batch(*JOB).err


def test_a_guess_is_not_delivered_and_is_kept_for_review(batch, parrot):
    write_lines(Path("in.jsonl"), [{"text": "5 paid"}, {"text": "5, call 0123456789"}])
    parrot.reply = lambda text: extracted(total=5, phone="0123456789", paid=True)
    batch(*EXTRACT)
    absent, present = read_lines(Path("out.jsonl"))
    assert (absent["phone"], json.loads(absent["output"])["phone"], present["phone"]) == (
        None,
        None,
        "0123456789",
    )
    assert list(listed()) == [1]
    assert "0123456789" in listed()[1]


@pytest.mark.parametrize(("right_from", "unlisted"), [(0.3, [0.5, 0.9, 0.99]), (0.95, [0.99]), (2, [])])
def test_right_answers_set_the_threshold_for_the_other_rows(batch, parrot, right_from, unlisted):
    levels = [0.2, 0.5, 0.9, 0.99]
    known = [
        {"text": f"{level} {n}", "team": "xy"[level < right_from]} for level in levels for n in range(10)
    ]
    write_lines(Path("in.jsonl"), [*({"text": str(level)} for level in levels), *known])
    parrot.reply = lambda text: said(
        "x", classification={"label": "x", "confidence": float(text.split()[0]), "runner_up": "y"}
    )
    report = batch(*JOB, "--labels", "x,y", "--expect", "team").err
    assert [level for row, level in enumerate(levels, start=1) if row not in listed()] == unlisted
    assert "unchecked" not in report


def test_it_is_said_when_nearly_all_answers_are_the_same(batch, parrot):
    write_lines(Path("in.jsonl"), [{"text": str(number)} for number in range(24)])
    parrot.reply = lambda text: extracted(total=int(text), phone=None, paid=text != "0")
    report = batch(*EXTRACT).err
    assert "'paid' is 'true' in 23 of 24 rows" in report
    assert report.count("rows are that alike") == 1


@pytest.mark.parametrize("flags", [["--expect", "Total,phone"], ["--expect", "total", "--expect", "phone"]])
def test_several_columns_are_checked(batch, parrot, flags):
    rows = [{"Total": "RM 15.40", "phone": ""}, {"Total": "9", "phone": "555"}, {"Total": "", "phone": ""}]
    write_lines(Path("in.jsonl"), [{"text": f"15.40 #{n}"} | row for n, row in enumerate(rows)])
    parrot.reply = lambda text: extracted(total=15.4, phone=None, paid=True)
    assert batch(*EXTRACT, *flags).out.count(": 50% (1 of 2)") == 2
    assert listed()[2].startswith("total should be 9; phone should be 555")


def test_a_folder_is_checked_against_a_table(batch, parrot):
    Path("in/old").mkdir(parents=True)
    for name in ("a", "old/b", "c"):
        Path(f"in/{name}.txt").write_text(f"Receipt {name} for 15.40")
    Path("in/truths.csv").write_text("File,total,note\na.txt,RM 15.40,x\nold\\b,3,y\ngone.txt,1,z\n")
    parrot.reply = lambda text: extracted(total=15.4, phone=None, paid=True)
    done = batch("model", "in", "-o", "out.csv", "--schema", "schema.json", "--expect", "in/truths.csv")
    assert "Accuracy against 'total': 50% (1 of 2)" in done.out
    assert "'gone.txt'" in done.err
    assert len(parrot.asked) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--labels", "x,y", "--expect", "a,b"], "both 'a' and 'b'"),
        (["--schema", "schema.json", "--expect", "a"], "after the field"),
        (["--expect", "truths.csv"], "is for a folder"),
        (["--precision", "0.9"], "needs right answers"),
        (["--expect", "a", "--precision", "90"], "between 0 and 1"),
        (["--label", "x=one", "--label", "x=two"], "twice"),
    ],
)
def test_what_cannot_be_checked_is_refused(batch, parrot, flags, message):
    write_lines(Path("in.jsonl"), [{"text": "t", "a": "1", "b": "2"}])
    with pytest.raises(ConfigError, match=message):
        batch(*JOB, *flags)
