import os

import pytest

from reame.host import usable_cores


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 4),
        (
            {
                f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": f"{cpu % 2},{cpu % 2 + 2}"
                for cpu in range(4)
            },
            2,
        ),
        ({"fs/cgroup/cpu.max": "max 100000"}, 4),
        ({"fs/cgroup/cpu.max": "250000 100000"}, 2),
        ({"fs/cgroup/cpu.max": "50000 100000"}, 1),
        ({"fs/cgroup/cpu/cpu.cfs_quota_us": "300000", "fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"fs/cgroup/cpu/cpu.cfs_quota_us": "-1", "fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 4),
    ],
)
def test_threads_follow_physical_cores_and_the_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == expected
