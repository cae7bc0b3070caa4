"""What a job does to the files that it reads and writes."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

from reame import ConfigError, ReameError, StorageError
from reame.batch.local import EngineWorker
from reame.cli import app
from reame.cli.batch import workers
from reame.files.documents import Document, DocumentReader
from tests.support.batches import read_csv, read_lines, said
from tests.support.files import saved
from tests.support.hosted import hosting
from tests.support.scripted import scripted_engine
from tests.support.server import files_holding

JOB = ("model", "in.csv", "-o", "out.csv", "--prompt", "{title}")
DOCS = ("model", "docs", "-o", "out.jsonl", "--max-tokens", 4)
OUT = Path("out.csv")


@pytest.fixture(autouse=True)
def inputs(in_a_folder):
    saved("id,title\n1,a\n2,b\n")
    Path("docs/more").mkdir(parents=True)
    for name in ("ann", "bob", "more/cy"):
        saved(f"The secret of {name}. " * 4, f"docs/{name}.txt")


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(workers, "load_engine", lambda settings: scripted_engine())


def forget(tag):
    app(["forget", tag], standalone_mode=False)


def test_csv_keeps_the_inputs_separator_quotes_and_amounts(batch, parrot):
    saved('"title";"sum"\n"a";"-3,18 €"\n'.encode("cp1252"))
    assert "The header is line 1: 'title', 'sum'." in batch(*JOB).err
    assert OUT.read_text("utf-8-sig") == '"title";"sum";"output";"error"\n"a";"-3,18 €";"A";""\n'


def test_a_json_number_keeps_its_digits(batch, parrot):
    saved('{"title": 1.10, "n": [0.12345678901234567890]}', "in.jsonl")
    batch("model", "in.jsonl", *JOB[2:], "-o", "out.jsonl")
    assert (
        Path("out.jsonl").read_text() == '{"title": 1.10, "n": [0.12345678901234567890], "output": "1.10"}\n'
    )


def test_a_workbook_marks_the_rows_to_check(batch, parrot):
    saved("id,title\n1,a\n2,\n")
    batch(*JOB, "-o", "out.xlsx")
    _, *rows = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    assert [(row[0].value, row[0].fill.fill_type) for row in rows] == [(1, None), (2, "solid")]


def test_a_document_is_never_overwritten(batch, parrot):
    saved("lamp,5\n", "docs/prices.csv")
    with pytest.raises(ConfigError, match="Reame did not write it"):
        batch("model", "docs", "-o", "docs/prices.csv")
    assert (Path("docs/prices.csv").read_text(), parrot.asked) == ("lamp,5\n", [])


@pytest.mark.parametrize("name", ["out.csv", "check.csv"])
def test_corrections_are_replaced_only_on_request(batch, parrot, name):
    batch(*JOB, "--review", "check.csv")
    with pytest.raises(ConfigError, match="the sample would replace"):
        batch(*JOB, "--sample", 1)
    saved("corrected", name)
    with pytest.raises(ConfigError, match=f"{name} was edited"):
        batch(*JOB, "--review", "check.csv")
    batch(*JOB, "--review", "check.csv", "--overwrite")
    assert "corrected" not in Path(name).read_text()


def test_two_jobs_never_share_an_output(batch, parrot):
    parrot.reply = lambda text: batch("model", "docs", "-o", "out.csv")
    with pytest.raises(ConfigError, match=r"is writing out\.csv"):
        batch(*JOB)


@pytest.mark.parametrize(("edited_after", "is_replaced"), [(-1, True), (1, False), (-3600, False)])
def test_an_output_without_a_receipt_is_known_by_the_time_of_its_job(
    batch, parrot, reame_home, edited_after, is_replaced
):
    batch(*JOB)
    shutil.rmtree(reame_home / "outputs")
    [record] = reame_home.glob("jobs/*/record.json")
    stored = json.loads(record.read_text())
    del stored["facts"]["has_receipts"]
    record.write_text(json.dumps(stored))
    os.utime(OUT, (0, record.stat().st_mtime + edited_after))
    saved("id,title\n1,new\n")
    if is_replaced:
        batch(*JOB)
    else:
        with pytest.raises(ConfigError, match="--overwrite"):
            batch(*JOB)
    assert read_csv(OUT)[0]["output"] == ("NEW" if is_replaced else "A")


def test_a_failure_names_the_file(batch, parrot):
    saved(b"%PDF-1.4 cut", "docs/more/cut.pdf")
    assert "more/cut.pdf: The PDF is damaged" in batch(*DOCS).err


@pytest.mark.parametrize(("tag", "name"), [("docs/ann.txt", "ANN"), ("docs/more", "MORE/CY")])
def test_one_file_of_a_folder_is_forgotten_alone(batch, parrot, reame_home, tag, name):
    batch(*DOCS)
    batch(*DOCS, "--system", "Another prompt")
    forget(tag)
    assert not files_holding(reame_home, f"OF {name}")
    assert "2 answered before, 1 to compute" in batch(*DOCS).err


@pytest.mark.parametrize(("tag", "left"), [("docs/ann.txt", 2), ("docs", 0)])
def test_forgetting_a_file_reaches_the_cache(batch, engine, reame_home, tag, left):
    batch(*DOCS)
    forget(tag)
    with closing(sqlite3.connect(reame_home / "cache" / "index.sqlite")) as index:
        assert index.execute("SELECT count(*) FROM replies").fetchone() == (left,)


def test_a_job_stops_when_one_of_its_files_is_forgotten(batch, parrot, reame_home):
    parrot.reply = lambda text: forget("docs/ann.txt") or said(text.upper())
    with pytest.raises(ReameError, match="erased while it ran"):
        batch(*DOCS)
    assert not files_holding(reame_home, "OF ANN")


def test_answers_of_unknown_files_are_not_passed_over_in_silence(batch, parrot, reame_home):
    batch(*DOCS)
    with closing(sqlite3.connect(next(reame_home.glob("jobs/*/answers.sqlite")))) as database:
        database.execute("DROP TABLE sources")
    for _ in range(2):
        with pytest.raises(StorageError, match="erase that whole job"):
            forget("docs/ann.txt")
        batch(*DOCS)


@pytest.fixture
def scanned(monkeypatch):
    """Every document is taken for a scan. It lists those that were read."""
    names = []

    def parse(reader, data, name):
        names.append(Path(name).stem)
        return Document(data.decode(), is_scan=True)

    monkeypatch.setattr(DocumentReader, "parse", parse)
    return names


def test_a_scan_is_read_again_only_if_it_has_changed(batch, parrot, scanned):
    batch(*DOCS)
    saved("New", "docs/bob.txt")
    assert "2 answered before, 1 to compute" in batch(*DOCS).err
    assert scanned == ["ann", "bob", "cy", "bob"]


def test_a_kept_scan_that_is_damaged_is_read_again(batch, parrot, scanned, reame_home):
    batch(*DOCS)
    next(reame_home.glob("jobs/*/scan-*")).write_text('{"version": 1, "te')
    assert "3 answered before" in batch(*DOCS).err
    assert len(scanned) == 4


@pytest.mark.parametrize(("tag", "left"), [("docs/more/cy.txt", 2), ("docs/more", 2), ("docs", 0)])
def test_a_kept_scan_is_forgotten(batch, parrot, scanned, reame_home, tag, left):
    batch(*DOCS)
    forget(tag)
    assert not files_holding(reame_home, "of more/cy")
    assert len(list(reame_home.glob("jobs/*/scan-*"))) == left


def test_a_private_job_keeps_no_scan(batch, parrot, scanned, reame_home):
    batch(*DOCS, "--private", "--sample", 1)
    assert (len(scanned), files_holding(reame_home, "secret of")) == (3, [])


def test_a_long_document_is_answered_from_its_passages_and_the_output_says_so(batch, engine, monkeypatch):
    asked, answer = [], EngineWorker.answer
    monkeypatch.setattr(EngineWorker, "answer", lambda *both: asked.append(both[1]) or answer(*both))
    saved("Nothing here.\n" * 2000 + "The deposit is 900.\n" + "Nor here.\n" * 2000, "docs/lease.txt")
    done = batch(*DOCS, "--prompt", "Deposit? {text}")
    rows = {row["file"]: row for row in read_lines(Path("out.jsonl"))}
    assert (done.status, "answered_from" in rows["ann.txt"]) == (0, False)
    assert rows["lease.txt"]["answered_from"].startswith("the most relevant passages")
    assert "The deposit is 900." in asked[-1].body["messages"][-1]["content"]
    asked.clear()
    batch(*DOCS, "--prompt", "Deposit? {text}")
    assert len(asked) == 1  # Only the refusal is repeated.


def test_a_server_answers_a_long_document_from_its_passages_too(batch):
    saved("Nothing here.\n" * 2000 + "The deposit is 900.\n", "docs/lease.txt")
    with scripted_engine() as engine, hosting(engine) as server:
        done = batch(*DOCS[1:], "--prompt", "Deposit? {text}", "--server", server.url)
    rows = {row["file"]: row for row in read_lines(Path("out.jsonl"))}
    assert (done.status, "answered_from" in rows["ann.txt"]) == (0, False)
    assert rows["lease.txt"]["answered_from"].startswith("the most relevant passages")


def test_a_document_that_leaves_its_answer_no_room_is_shortened(batch, parrot):
    def reply(text):
        answer = said("a", "length" if len(text) > 2000 else "stop")
        answer.body["usage"]["prompt_tokens"] = len(text)
        return answer

    parrot.reply = reply
    saved("word " * 409, "docs/lease.txt")
    batch(*DOCS[:4])
    assert len(parrot.asked[-1]) < 2048 - 512
