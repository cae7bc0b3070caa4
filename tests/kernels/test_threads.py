import os
from pathlib import Path

import pytest

from reame import _native

pytestmark = pytest.mark.skipif(
    not hasattr(os, "sched_getaffinity"), reason="threads are placed on Linux alone"
)


def thread_ids():
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}


def cpus_of_workers(model, threads):
    others = thread_ids()
    backend = _native.LlamaBackend(model, cells=64, threads=threads)
    backend.run([(1, 0, 0, True)])
    return [os.sched_getaffinity(thread) for thread in thread_ids() - others]


def test_a_thread_for_every_cpu_keeps_to_its_own_and_the_caller_stays_free(tiny_model):
    cpus = os.sched_getaffinity(0)

    workers = cpus_of_workers(_native.Model(str(tiny_model("llama"))), len(cpus))

    assert sorted(map(list, workers)) == [[cpu] for cpu in sorted(cpus)[:-1]]
    assert os.sched_getaffinity(0) == cpus


def test_any_other_number_of_threads_roams(tiny_model):
    cpus = os.sched_getaffinity(0)

    assert cpus_of_workers(_native.Model(str(tiny_model("llama"))), len(cpus) + 1) == [cpus] * len(cpus)
