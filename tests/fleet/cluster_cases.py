"""Run by test_cluster.py, in a network namespace: `reame batch --ray` on a cluster of two machines."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from reame.memory.maintenance import Maintenance
from tests.memory.helpers import prose
from tests.support.jobs import held_job
from tests.support.server import COMMAND, PATIENCE, environment, run_reame
from tests.support.sheets import TRUTH, load, sheet
from tests.support.teachers import mock_teacher

GROUPS, START = 20, 200
ROWS = 32 * GROUPS


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"]
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (Or the tests that run beside these starve them.)
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 100 << 20, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **small})
    cluster.homes = [tmp_path_factory.mktemp("machine") for _ in range(2)]
    for home in cluster.homes:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("REAME_HOME", str(home))
            cluster.last = cluster.add_node(num_cpus=1, **small)
    yield cluster
    cluster.shutdown()


class Job:
    """Rows in groups, which are interleaved in the input and each share a long start."""

    def __init__(self, folder, model, cluster, seed):
        self.folder, self.address = folder, cluster.address
        rows = [{"id": n, "text": f"{prose(seed + n % GROUPS, START)} {n}"} for n in range(ROWS)]
        (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.args = ["batch", model, folder / "in.jsonl", "--prompt", "{text}", "--max-tokens", 48, "-o"]

    def alone(self):
        assert run_reame(self.folder / "alone", *self.args, self.folder / "alone.jsonl").returncode == 0
        return (self.folder / "alone.jsonl").read_text()

    @contextmanager
    def running(self):
        command = map(str, [*COMMAND, *self.args, self.folder / "out.jsonl", "--ray", self.address])
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=environment(self.folder)
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def held_after(self, answers):
        args = [*self.args, self.folder / "out.jsonl", "--ray", self.address]
        return held_job(self.folder, *args, answers=answers, stderr=subprocess.PIPE, text=True)

    def finish(self, process):
        said = process.communicate(timeout=3 * PATIENCE)[1]
        assert process.returncode == 0, said
        assert (self.folder / "out.jsonl").read_text() == self.alone()
        return said


def usage_in(home):
    [usage] = Maintenance(home, home / "cache").contents()[1].values()
    return usage


def engines():
    """The actors of the cluster that this process started."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if child.cmdline()[:1] and child.cmdline()[0].startswith("ray::_Actor") else []
    return found


def test_both_machines_work_on_rows_grouped_by_prefix_and_give_one_machine_s_output(
    cluster, tiny_model, tmp_path
):
    job = Job(tmp_path, tiny_model("llama"), cluster, seed=0)

    with job.running() as process:
        job.finish(process)

    alone, *machines = map(usage_in, [tmp_path / "alone", *cluster.homes])
    assert all(usage.requests for usage in machines)
    assert sum(usage.requests for usage in machines) == ROWS
    # Dealt in the order of the input, every group's start would be computed twice.
    assert sum(usage.computed_tokens for usage in machines) < alone.computed_tokens + GROUPS * START // 2


def test_a_task_and_its_teacher_give_one_machine_s_output(cluster, tiny_model, tmp_path):
    source, said = sheet(tmp_path / "in.csv", rows=120, filled=6), {}
    with mock_teacher(lambda text: {"topic": TRUTH[text]}) as teacher:
        for name, where in {"alone": [], "ray": ["--ray", cluster.address]}.items():
            args = [
                "-o",
                tmp_path / f"{name}.csv",
                "--learn",
                "topic",
                "--task",
                "mail",
                "--teacher",
                teacher.url,
            ]
            said[name] = run_reame(tmp_path / name, "batch", tiny_model("llama"), source, *args, *where)
            assert said[name].returncode == 0, said[name].stderr

    rows = load(tmp_path / "ray.csv")
    assert (rows, said["ray"].stdout) == (load(tmp_path / "alone.csv"), said["alone"].stdout)
    assert {row["topic_source"] for row in rows} == {"given", "teacher", "learned"}
    assert "'topic' is one label" in run_reame(tmp_path / "ray", "task", "show", "mail").stdout


def test_a_job_that_is_killed_resumes(cluster, tiny_model, tmp_path):
    job = Job(tmp_path, tiny_model("llama"), cluster, seed=10)
    with job.held_after(50) as (process, _):
        process.kill()

    with job.running() as process:
        assert int(re.search(r"(\d+) answered before", job.finish(process))[1]) >= 50


def test_a_worker_that_dies_loses_no_row(cluster, tiny_model, tmp_path):
    job = Job(tmp_path, tiny_model("llama"), cluster, seed=20)

    with job.held_after(50) as (process, release):
        for engine in engines():
            engine.send_signal(signal.SIGKILL)
        release()
        assert "died. Its rows are computed again" in job.finish(process)


def test_a_model_that_the_machines_lack_is_an_error(cluster, tmp_path):
    with Job(tmp_path, tmp_path / "missing.gguf", cluster, seed=0).running() as process:
        said = process.communicate(timeout=PATIENCE)[1]

    assert process.returncode == 1
    assert re.search("no engine left: .*missing.gguf does not exist", said)
    assert "Traceback" not in said


def test_a_wrong_address_is_an_error(cluster, tiny_model, tmp_path):
    job = Job(tmp_path, tiny_model("llama"), cluster, seed=0)

    done = run_reame(tmp_path, *job.args, tmp_path / "out.csv", "--ray", "127.0.0.1:1")

    assert (done.returncode, "Cannot reach a Ray cluster" in done.stderr) == (1, True)


def test_a_machine_that_dies_loses_no_row(cluster, tiny_model, tmp_path):
    job = Job(tmp_path, tiny_model("llama"), cluster, seed=30)

    with job.held_after(100) as (process, release):
        cluster.remove_node(cluster.last, allow_graceful=False)
        release()
        assert "died" in job.finish(process)
