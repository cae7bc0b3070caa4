import os
import threading

import pytest

from reame.host.cores import Cores, confined_to

CPUS, GROUPS = "sys/devices/system/cpu/cpu", "sys/fs/cgroup/"
SIBLINGS = {f"{CPUS}{cpu}/topology/thread_siblings_list": f"{cpu % 2},{cpu % 2 + 2}" for cpu in range(4)}


@pytest.mark.parametrize(
    ("files", "usual", "most"),
    [
        ({}, 4, 4),
        (SIBLINGS, 2, 4),
        ({f"{GROUPS}cpu.max": "max 100000"}, 4, 4),
        ({f"{GROUPS}cpu.max": "250000 100000"}, 2, 2),
        ({f"{GROUPS}cpu.max": "50000 100000"}, 1, 1),
        ({f"{GROUPS}cpu/cpu.cfs_quota_us": 300000, f"{GROUPS}cpu/cpu.cfs_period_us": 100000}, 3, 3),
        ({f"{GROUPS}cpu/cpu.cfs_quota_us": -1, f"{GROUPS}cpu/cpu.cfs_period_us": 100000}, 4, 4),
        (  # A service, whose slice has the tighter limit.
            {
                "proc/self/cgroup": "0::/system.slice/reame.service",
                f"{GROUPS}system.slice/cpu.max": "200000 100000",
                f"{GROUPS}system.slice/reame.service/cpu.max": "300000 100000",
                f"{GROUPS}user.slice/cpu.max": "100000 100000",
            },
            2,
            2,
        ),
        (
            {
                "proc/self/cgroup": "5:memory:/other\n4:cpu,cpuacct:/jobs/7",
                f"{GROUPS}cpu/jobs/7/cpu.cfs_quota_us": 300000,
                f"{GROUPS}cpu/jobs/7/cpu.cfs_period_us": 100000,
            },
            3,
            3,
        ),
    ],
)
def test_threads_follow_physical_cores_and_the_quota(root_with, monkeypatch, files, usual, most):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)

    cores = Cores.find(root_with(files))

    assert (cores.usual, cores.most) == (usual, most)


def test_only_the_allowed_cpus_count_for_cores_and_nodes(root_with):
    root = root_with(SIBLINGS | {f"{CPUS}{cpu}/node{cpu % 2}/cpulist": "" for cpu in range(4)})

    assert Cores.find(root, among={0, 1, 2}).nodes == ({0, 2}, {1})
    assert Cores.find(root, among={0, 2}).usual == 1


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="threads are placed on Linux alone")
def test_confinement_passes_to_new_threads_and_ends_for_the_caller():
    before, seen = os.sched_getaffinity(0), []
    with confined_to({min(before)}):
        thread = threading.Thread(target=lambda: seen.append(os.sched_getaffinity(0)))
        thread.start()
    thread.join()

    assert (seen, os.sched_getaffinity(0)) == ([{min(before)}], before)
