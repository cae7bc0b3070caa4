"""An output is edited and taught. What a person has said becomes an example, and Reame's guesses never do."""

import pytest

from reame import ConfigError
from reame.batch.learning.cells import CellReader, Standing
from tests.support.server import files_holding
from tests.support.sheets import TEXTS, TRUTH, another, load, save, sheet

JOB = "batch m in.csv --learn topic --task mail --precision 0.999 -o"


def edited(path):
    """The first guess is corrected and the second checked. Then the rows are sorted, and one is deleted."""
    rows = load(path)
    guesses = sorted((row for row in rows if row["topic_source"] == "learned"), key=lambda row: row["text"])
    guesses[0]["topic"], guesses[1]["checked"] = another(guesses[0]["topic"]), "X"
    kept = sorted((row for row in rows if row is not guesses[2]), key=lambda row: row["text"][::-1])
    return kept, {row["text"]: {"topic": row["topic"]} for row in guesses[:2]}


@pytest.mark.parametrize(
    ("written", "saved"),
    [("out.csv", "a.xlsx"), ("out.review.xlsx", "a.csv"), ("out.jsonl", "out.jsonl"), ("out.tsv", "a.jsonl")],
)
def test_only_corrected_and_checked_rows_become_examples(reame, taught, loads, written, saved):
    sheet()
    reame(JOB, written.replace(".review", ""))
    before = taught()
    rows, lessons = edited(written)
    done = reame("task teach mail", save(saved, rows))
    assert (taught(), len(loads)) == (before | lessons, 1)
    assert "2 new, and 0 corrected" in done.err
    assert "nobody has checked: 7 cells" in done.err
    reame("forget", saved)
    assert taught() == before


@pytest.mark.parametrize("role", ["edited.csv", "fresh.csv --examples edited.csv"])
def test_yesterdays_output_teaches_no_guess_as_the_input_or_as_examples(reame, taught, role):
    sheet()
    sheet("fresh.csv", rows=3, filled=0, first=60)
    reame(JOB, "out.csv")
    rows, lessons = edited("out.csv")
    added = dict.fromkeys(rows[0], "") | {"text": TEXTS[50], "topic": TRUTH[TEXTS[50]]}
    save("edited.csv", [*rows, added])
    reame(f"batch m {role} -o next.csv --learn topic --task other")
    assert taught("other") == taught() | lessons | {TEXTS[50]: {"topic": added["topic"]}}
    assert list(load("next.csv")[0]) == list(rows[0])


def test_a_corrected_example_is_not_undone_by_the_sheet_that_still_has_the_mistake(reame, taught):
    rows = load(sheet())
    save("in.csv", [rows[0] | {"topic": "account"}, *rows[1:]])
    reame(JOB, "out.csv")
    reame("task teach mail", save("fixed.csv", [load("out.csv")[0] | {"topic": "billing"}]))
    reame("task teach mail out.csv")
    assert "corrected later: 1 value" in reame(JOB, "out.csv").err
    assert taught()[TEXTS[0]]["topic"] == load("out.csv")[0]["topic"] == "billing"
    save("in.csv", [rows[0] | {"topic": "shipping"}, *rows[1:]])
    reame(JOB, "out.csv")
    assert taught()[TEXTS[0]]["topic"] == "shipping"


def test_the_sheets_own_columns_are_not_taken_for_ours(reame, taught):
    own = {"checked": "yes", "topic_source": "web", "error": "none"}
    save("in.csv", [row | own for row in load(sheet())])
    reame(JOB, "out.csv")
    rows, before = load("out.csv"), taught()
    assert (rows[-1].items() >= own.items(), rows[-1]["output_topic_source"]) == (True, "learned")
    rows[-1]["output_checked"] = "x"
    reame("task teach mail", save("edited.csv", rows))
    assert taught().keys() - before.keys() == {TEXTS[39]}


def test_a_text_that_could_be_a_formula_is_the_same_example_when_it_comes_back(reame, taught):
    rows = load(sheet())
    save("in.csv", [*rows, rows[-1] | {"text": "=SUM(A1) refund"}])
    reame(JOB, "out.csv")
    reame("task teach mail", save("edited.csv", [load("out.csv")[-1] | {"checked": "TRUE"}]))
    assert "=SUM(A1) refund" in taught()


@pytest.mark.parametrize(
    ("written", "saved", "is_corrected"),
    [
        *[("9.00", "9", False), ("1234.5", "$1,234.50", False), ("2018-12-25", "12/25/18", False)],
        *[(True, "TRUE", False), (["a", "b"], '["a", "b"]', False), ("a\nb", "a\r\nb ", False)],
        *[("4006381333931", "4.00638E+12", False), ("Café", "Cafe\u0301", False)],
        *[("9.00", "90", True), ("9.00", "-9.00", True), ("Acme", "ACME", True), ("9", "", True)],
    ],
)
def test_a_spreadsheets_spelling_is_no_correction(written, saved, is_corrected):
    cells = CellReader(["a"]).cells({"a": saved, "a_source": "learned", "a_as_written": written})
    assert [cell.standing for cell in cells.values()] == [Standing.CHECKED] * is_corrected


@pytest.mark.parametrize(
    "gone", [["as_written"], ["source"], ["confidence", "source"], ["as_written", "confidence"]]
)
def test_a_guess_stays_one_when_some_of_our_columns_are_deleted(gone):
    row = {"a": "b", "a_confidence": "0.9", "a_source": "learned", "a_as_written": "b", "checked": "maybe"}
    reader = CellReader(["a"])
    assert reader.cells({name: cell for name, cell in row.items() if name[2:] not in gone}) == {}
    assert len(reader.notes()) == 1 + ("as_written" in gone)


def test_an_untouched_review_list_has_nothing_to_teach(reame):
    sheet()
    reame(JOB, "out.csv")
    with pytest.raises(ConfigError, match="put an x in 'checked'"):
        reame("task teach mail out.review.csv")


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx", "all.jsonl"])
def test_an_export_teaches_another_task_the_same(reame, taught, name):
    rows = [{"title": f"=pay {n}5 now", "sum": f"{n}5" * (n > 1), "tags": '["a"]'} for n in range(1, 9)]
    done = reame("task teach mail", save("in.csv", rows), "--prompt", "{title}!")
    assert "Made the task 'mail', which learns 'sum', 'tags'" in done.err
    assert taught()["=pay 15 now!"] == {"sum": None, "tags": ["a"]}
    reame("task export mail", name)
    reame("task teach copy", name)
    assert taught("copy") == taught()
    assert "has 8 examples." in reame("task teach mail", name).err


@pytest.mark.parametrize(("columns", "examples"), [("--learn sum", 9), ("--learn sum --learn topic", 8)])
def test_a_blank_row_teaches_absence_only_where_no_label_is_missing_too(reame, taught, columns, examples):
    rows = [{"text": f"pay {n}5 now", "sum": f"{n}5", "topic": "ab"[n % 2]} for n in range(1, 9)]
    save("in.csv", [*rows, {"text": "pay up", "sum": "", "topic": ""}])
    reame(f"task teach mail in.csv {columns}")
    assert len(taught()) == examples


def test_tasks_are_listed_shown_and_deleted_without_a_model(reame, loads, taught, reame_home):
    rows = [{"text": f"pay {n}5 now", "sum": f"{n}5"} for n in range(1, 9)]
    save(
        "in.csv",
        [*rows, {"text": "pay up", "sum": "77"}, *({"text": f"later {n}", "sum": ""} for n in range(10))],
    )
    done = reame("task teach sums in.csv")
    assert "Row 9 of in.csv: Its 'sum' is '77', which is not in its text" in done.err
    assert "not filled in yet: 10 rows" in done.err
    assert reame("task list").out.splitlines()[1].split() == ["sums", "9", "0", "sum"]
    assert "has 9 examples" in reame("task show sums").out
    reame("task export sums all.csv")
    reame("task delete sums --example", load("all.csv")[-1]["example"])
    assert len(taught("sums")) == 8
    reame("task delete sums")
    assert (loads, files_holding(reame_home, "pay 15 now")) == ([], [])
