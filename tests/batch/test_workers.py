"""Jobs on a real engine: in a process that is killed, and behind a server."""

import signal
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from reame import ConfigError, Engine
from reame.batch import remote
from reame.batch.work import Answer, answer_concurrently
from tests.support.batches import read_csv
from tests.support.hosted import hosting
from tests.support.jobs import held_job
from tests.support.scripted import scripted_engine
from tests.support.server import PATIENCE, files_holding, run_reame, serving, wait_until

JOB = ("in.csv", "-o", "out.csv", "--prompt", "Tag: {title}")


def sheet(rows):
    Path("in.csv").write_text("title\n" + "".join(f"ticket {n}\n" for n in range(rows)))


def stored(home):
    for path in home.glob("jobs/*/answers.sqlite-wal"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path.with_suffix(".sqlite"))) as database:
            return database.execute("SELECT count(*) FROM answers").fetchone()[0]
    return 0


def test_a_job_that_is_killed_twice_gives_what_an_undisturbed_one_does(tmp_path, tiny_model):
    sheet(300)
    args, home = ["batch", str(tiny_model("llama")), *JOB, "--max-tokens", "24"], tmp_path / "home"
    for ending, status, rows in ((signal.SIGTERM, 143, 20), (signal.SIGKILL, -9, 80)):
        with held_job(home, *args, answers=rows) as (process, release):
            process.send_signal(ending)
            release()
            assert (process.wait(PATIENCE), Path("out.csv").exists()) == (status, False)
    kept = stored(home)
    done = run_reame(home, *args)
    assert (done.returncode, f"{kept} answered before, {300 - kept} to compute" in done.stderr) == (0, True)
    assert (
        run_reame(tmp_path / "other", *(each.replace("out.csv", "whole.csv") for each in args)).returncode
        == 0
    )
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()

    assert not files_holding(home, "ticket 299")  # No row is read twice, so its text is not cached.
    assert list(home.glob("jobs/*/answers.sqlite"))
    run_reame(home, "forget", "in.csv")
    assert not list(home.glob("jobs/*/answers.sqlite"))


def test_a_slow_row_does_not_hold_up_the_others():
    last_is_done = threading.Event()

    def answer(number):
        if number == 0:
            assert last_is_done.wait(PATIENCE)
        return Answer(200, {})

    order = []
    for number, _ in answer_concurrently(answer, range(20), parallel=1):
        order.append(number)
        if number == 19:
            last_is_done.set()
    assert order == [*range(1, 20), 0]


def test_a_server_labels_the_rows_as_its_engine_would_even_with_a_short_queue(batch, monkeypatch):
    monkeypatch.setattr(remote, "_RETRY_SECONDS", 0.01)
    sheet(12)
    with scripted_engine() as engine, hosting(engine, api_key="key", max_queue=1) as server:
        batch(*JOB, "--labels", 'a, "b, c"', "--server", f"{server.url}/v1", "--api-key", "key")
        for row in (rows := read_csv(Path("out.csv"))):
            found = engine.classify(
                [{"role": "user", "content": f"Tag: {row['title']}"}],
                ["a", "b, c"],
                label_template="Tag: {input}",
            )
            assert (row["label"], row["runner_up"]) == (found.label, found.runner_up)
            assert float(row["confidence"]) == round(found.confidence, 4)
    assert len(rows) == 12


def test_a_job_waits_for_a_server_that_restarts(tmp_path, tiny_model):
    sheet(100)
    model, home, log = tiny_model("llama"), tmp_path / "client", tmp_path / "job.log"
    args = ["batch", *JOB, "--max-tokens", "100", "--server"]
    with (
        Engine(model, threads=1) as engine,
        serving(tmp_path, "run", model) as server,
        log.open("w") as errors,
        held_job(home, *args, server.url, answers=1, stderr=errors) as (job, release),
    ):
        server.kill()
        release()
        wait_until(lambda: "does not answer" in log.read_text())
        with hosting(engine, port=server.port):
            assert job.wait(PATIENCE) == 0, log.read_text()
    assert len(read_csv(Path("out.csv"))) == 100


def test_a_server_that_cannot_do_the_job_is_explained(batch):
    sheet(1)
    with scripted_engine() as engine, hosting(engine, api_key="key") as server:
        with pytest.raises(ConfigError, match="--api-key"):
            batch(*JOB, "--server", server.url)
        with pytest.raises(ConfigError, match="serves scripted, and not smollm2-360m"):
            batch("smollm2-360m", *JOB, "--server", server.url, "--api-key", "key")
    with pytest.raises(ConfigError, match="Cannot reach"):
        batch(*JOB, "--server", server.url)


def test_run_takes_labels_too(tmp_path, tiny_model):
    done = run_reame(tmp_path, "run", tiny_model("llama"), "Hi", "--labels", "up,down")
    [runner_up] = {"up", "down"} - {done.stdout.strip()}
    assert f"runner-up: {runner_up}" in done.stderr
