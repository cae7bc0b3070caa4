"""Examples outlive crashes, full disks, damage, other processes and later releases."""

import itertools
import resource
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from reame import RequestError, StorageError
from reame.config.home import home
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope, hash_tag
from reame.tasks.database import VERSION
from reame.tasks.report import Period
from reame.tasks.store import TaskStore
from tests.memory.children import child, finish, run
from tests.memory.faults import Faults

SAMPLES = Path(__file__).parent / "samples"
LOT = 20


def lot(name):
    return [(f"{name} {number} " * 30, "a") for number in range(LOT)]


def task_file():
    [path] = home().glob("tasks/*/*.sqlite")
    return path


def teach_lots(report, who, count):
    for number in range(count):
        TaskStore(home()).open("mail").add(lot(f"{who} {number}"))
        report(number + 1)


def teach_until_the_disk_is_full(report):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    try:
        teach_lots(report, "ann", 100)
    except StorageError as error:
        report(str(error))


def test_what_was_acknowledged_survives_a_kill():
    acknowledged = 0
    for attempt in range(3):
        with child(teach_lots, attempt, 10**6) as (_, reports):
            acknowledged += [reports.recv() for _ in range(attempt + 2)][-1]
        count = len(TaskStore(home()).get("mail").snapshot().examples)
        assert count >= acknowledged * LOT
        assert count % LOT == 0


def test_several_processes_teach_one_task():
    with child(teach_lots, "ann", 5) as first, child(teach_lots, "bob", 5) as second:
        teach_lots(lambda _: None, "eve", 5)
        finish(*first), finish(*second)
    assert len(TaskStore(home()).get("mail").snapshot().examples) == 15 * LOT


def test_a_full_disk_refuses_a_lot_whole_and_keeps_the_rest():
    *_, stored, refusal = run(teach_until_the_disk_is_full)
    assert refusal.startswith("The task 'mail' cannot be read or saved")
    assert len(TaskStore(home()).get("mail").snapshot().examples) == stored * LOT


def test_whichever_write_fails_nothing_acknowledged_is_lost(tmp_path):
    for failing in itertools.count():
        store, acknowledged = TaskStore(home() / str(failing)), 0
        with pytest.MonkeyPatch.context() as patch, suppress(StorageError):
            faults = Faults(patch, range(failing, 10**6))
            for name in ("one", "two"):
                acknowledged += store.open("mail").add(lot(name)).added
        assert len(store.open("mail").snapshot().examples) == acknowledged
        if not faults.injected:
            break
    assert failing > 5


@pytest.mark.parametrize("damage", ["a changed letter", "a lost header", "an empty file", "a later version"])
def test_damage_is_named_and_the_file_is_left_alone(damage):
    store = TaskStore(home())
    store.open("mail").add([("a precious text", "a")])
    content = (path := task_file()).read_bytes()
    if damage == "a later version":
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"PRAGMA user_version = {VERSION + 1}")
    else:
        changed = {"a changed letter": content.replace(b"precious", b"previous"), "an empty file": b""}
        path.write_bytes(changed.get(damage, bytes(100) + content[100:]))
    before = path.read_bytes()
    with pytest.raises(StorageError, match="'mail' is damaged, or comes from a later Reame"):
        store.open("mail").snapshot()
    assert Maintenance.of(None).verify().lost == {"tasks": [f"{path.parent.name}/mail.sqlite"]}
    Maintenance.of(None).erase(Scope(tag=hash_tag("someone else")))
    assert path.read_bytes() == before
    store.delete("mail")
    assert store.open("mail").examples() == []


def test_a_deleted_task_says_so_to_whoever_still_holds_it():
    task = TaskStore(home()).open("mail")
    TaskStore(home()).delete("mail")
    with pytest.raises(RequestError, match="There is no task 'mail'"):
        task.add([("text", "a")])
    assert [path.name for path in home().glob("tasks/*/*")] == ["lock"]


@pytest.mark.parametrize("version", sorted(path.name for path in SAMPLES.glob("v*")))
def test_every_released_format_opens_whole(version):
    shutil.copytree(SAMPLES / version, home())
    task = TaskStore(home()).get("quittungen")
    assert [(each.text, each.values, each.by_teacher) for each in task.snapshot().examples] == [
        ("Grüße, 9.00", {"total": "9.00", "shop": None}, set()),
        ("Aldi 4,20", {"total": 4.2, "shop": "Aldi"}, {"shop"}),
    ]
    summary = task.summary()
    assert (summary.definition.precision, summary.definition.metadata) == (0.9, {"prompt": "{text}"})
    assert summary.report.fields["total"].accuracy == 0.5
    assert summary.history == (Period(started_at=3600, examples=2, answers=10, sure=7),)
    assert task.add([("Aldi 4,20", {"total": 4.2})]).unchanged == 1
    assert Maintenance.of(None).erase(Scope(tag=hash_tag("ann")))["examples"] == 1


def test_the_tables_do_not_change_without_a_new_version():
    def tables(path):
        with closing(sqlite3.connect(path)) as connection:
            return {
                "".join(str(sql).split()) for (sql,) in connection.execute("SELECT sql FROM sqlite_master")
            }

    TaskStore(home()).open("new")
    assert tables(task_file()) == tables(next(SAMPLES.glob(f"v{VERSION}/tasks/*/*.sqlite")))
    assert task_file().stat().st_mode & 0o777 == 0o600
