"""Today's code goes on with whatever job any released version has left."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reame import StorageError
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope, hash_tag
from tests.batch.make_samples import INPUT, STORED, run_job
from tests.server.test_batches import ended, lines_of
from tests.support.batches import Parrot, read_csv
from tests.support.hosted import hosting
from tests.support.scripted import scripted_engine

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(autouse=True, params=sorted(path.name for path in SAMPLES.glob("v*")))
def sample(request, reame_home):
    shutil.copytree(SAMPLES / request.param, reame_home)


def test_a_jobs_answers_are_reused(tmp_path):
    run_job(tmp_path, parrot := Parrot())
    assert (parrot.asked, read_csv(tmp_path / "out.csv")[0]["output"]) == ([], "TAG: GRÜSSE")


def test_a_batch_is_finished():
    with scripted_engine() as engine, hosting(engine) as server:
        [batch] = server.client.batches.list()
        assert server.client.files.retrieve(batch.input_file_id).filename == "in.jsonl"
        done, waiting = lines_of(server.client, ended(server.client, batch).output_file_id)
        expected = server.chat("waiting").choices[0].message.content
    texts = [line["response"]["body"]["choices"][0]["message"]["content"] for line in (done, waiting)]
    assert texts == [STORED, expected]


def test_its_tags_still_erase():
    assert [Maintenance.of(None).erase(Scope(tag=hash_tag(tag)))["jobs"] for tag in (INPUT, "ann")] == [1, 2]


def test_a_later_versions_answers_are_left_alone(tmp_path, reame_home):
    [path] = reame_home.glob("jobs/job_*/answers.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match="later Reame"):
        run_job(tmp_path, Parrot())
    assert path.exists()
