import errno
import fcntl
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from reame.batch.answer_log import open_answer_log
from reame.config.private_files import sync
from reame.host.disks import is_remote
from tests.memory.helpers import ask, cached, prose, start, traces


def mount(monkeypatch, *mounts):
    table = [SimpleNamespace(mountpoint=str(place), fstype=kind) for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)


def journal_of(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA journal_mode").fetchone()[0]


def test_the_nearest_mount_decides(monkeypatch):
    mounts = [("/", "ext4"), ("/n", "autofs"), ("/n", "nfs4"), ("/n/own", "xfs"), ("/s", "fuse.sshfs")]
    mount(monkeypatch, *mounts)
    paths = ["/n/a", "/s/a", "/n/own/a", "/near"]
    assert [is_remote(Path(path)) for path in paths] == [True, True, False, False]


def test_a_cache_that_moves_to_a_network_disk_works_without_a_write_ahead_log(monkeypatch, reame_home):
    text, index = prose(1, 40), reame_home / "cache" / "index.sqlite"
    mount(monkeypatch, ("/", "ext4"))
    with start() as engine:
        ask(engine, text, user="ann")
    assert journal_of(index) == "wal"
    mount(monkeypatch, ("/", "nfs"))
    with start() as engine:
        assert cached(engine, text, user="ann") == len(text) - 1
        engine.forget("ann")
    assert (journal_of(index), traces(text)) == ("delete", [])


def test_a_jobs_answers_have_no_write_ahead_log_on_a_network_disk(monkeypatch, tmp_path):
    mount(monkeypatch, ("/", "cifs"))
    with open_answer_log(tmp_path, "model"):
        assert journal_of(tmp_path / "answers.sqlite") == "delete"


@pytest.mark.parametrize("is_supported", [True, False])
def test_a_sync_empties_the_drives_cache_where_that_takes_another_call(monkeypatch, tmp_path, is_supported):
    calls = []

    def control(descriptor, command):
        calls.append(command)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    sync(tmp_path)
    assert calls == ([51] if is_supported else [51, "fsync"])
