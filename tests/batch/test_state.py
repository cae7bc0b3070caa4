"""What a job leaves under REAME_HOME."""

import os
import time
from pathlib import Path

import pytest

from reame import ConfigError, ReameError
from reame.batch.answer_log import open_answer_log
from reame.batch.store import JobStore
from reame.batch.work import Answer, Request
from reame.cli import app
from reame.protocol.endpoints import CHAT, RESPONSES
from tests.support.batches import read_csv, said
from tests.support.scripted import scripted_engine
from tests.support.server import files_holding

JOB = ("model", "in.csv", "-o", "out.csv", "--prompt", "{title}")


@pytest.fixture(autouse=True)
def sheet(in_a_folder, parrot):
    Path("in.csv").write_text("title\nsecret one\nsecret two\n")


def forget(tag):
    app(["forget", tag], standalone_mode=False)


def test_forgetting_the_input_erases_its_answers(batch, reame_home):
    batch(*JOB)
    assert all(path.stat().st_mode & 0o077 == 0 for path in reame_home.rglob("*"))
    forget("another.csv")
    assert files_holding(reame_home, "SECRET")
    forget("./in.csv")
    assert not files_holding(reame_home, "SECRET")


def test_a_job_that_is_forgotten_as_it_runs_stops(batch, parrot, reame_home):
    parrot.reply = lambda text: forget("in.csv") or said("SECRET")
    with pytest.raises(ReameError, match="erased while it ran"):
        batch(*JOB)
    assert (len(parrot.asked), files_holding(reame_home, "SECRET")) == (1, [])


def test_retention_takes_a_job_but_not_while_it_runs(batch, parrot, reame_home):
    parrot.reply = lambda text: JobStore(reame_home).expire(time.time() + 1) or said("SECRET")
    batch(*JOB)
    scripted_engine(retain="1d").close()
    assert files_holding(reame_home, "SECRET")
    time.sleep(1.1)
    scripted_engine(retain="1s").close()
    assert not files_holding(reame_home, "SECRET")


def test_a_private_job_leaves_nothing_once_it_is_done(batch, reame_home):
    batch(*JOB, "--private")
    assert (len(read_csv(Path("out.csv"))), files_holding(reame_home, "SECRET")) == (2, [])


def test_an_input_has_one_job_at_a_time(batch, parrot):
    parrot.reply = lambda text: batch(*JOB)
    with pytest.raises(ConfigError, match="Another 'reame batch'"):
        batch(*JOB)


@pytest.mark.parametrize("name", ["answers.sqlite", "tags"])
def test_damaged_state_is_made_anew(batch, reame_home, name):
    batch(*JOB)
    next(reame_home.glob(f"jobs/*/{name}")).write_bytes(b"\xffdamage" * 1000)
    batch(*JOB)
    assert [row["output"] for row in read_csv(Path("out.csv"))] == ["SECRET ONE", "SECRET TWO"]


def test_an_upload_that_a_crash_cut_short_is_removed_but_not_one_under_way(reame_home):
    old, new = (reame_home / "jobs" / f"file-{digit * 32}.new" for digit in "01")
    for draft in (old, new):
        draft.mkdir(parents=True)
    os.utime(old, (0, 0))
    JobStore(reame_home).remove_strays()
    assert (old.exists(), new.exists()) == (False, True)


@pytest.mark.parametrize(("limit", "is_kept"), [(1, True), (2, False), (None, False)])
@pytest.mark.parametrize(
    ("url", "field", "answer"),
    [
        (CHAT, "max_tokens", said("a", "length")),
        (
            RESPONSES,
            "max_output_tokens",
            Answer(200, {"status": "incomplete", "usage": {"output_tokens": 1}}),
        ),
    ],
)
def test_an_answer_that_the_context_cut_short_is_not_kept(tmp_path, url, field, answer, limit, is_kept):
    request = Request(url, {field: limit})
    with open_answer_log(tmp_path, "model") as answer_log:
        answer_log.put(request, answer, 1)
    with open_answer_log(tmp_path, "model") as answer_log:
        assert answer_log.get(request.key) == (answer if is_kept else None)
