import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from reame import _native
from tests.support.server import wait_until
from tests.support.tiny_heads import write_qwen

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


def test_threads_that_a_head_is_first_to_need_roam_too(tmp_path):
    cpus, others = os.sched_getaffinity(0), thread_ids()
    backend = _native.LlamaBackend(_native.Model(str(write_qwen(tmp_path / "qwen.gguf"))), cells=256)
    backend.set_threads(len(cpus), len(cpus) + 1)
    for begin in range(0, 160, 16):  # The head catches up on several of these in one wide pass.
        backend.run([(1, begin + i, 0, False) for i in range(16)])

    assert [os.sched_getaffinity(thread) for thread in thread_ids() - others].count(cpus) >= len(cpus)


def test_wide_passes_have_threads_of_their_own_and_the_same_bits(tiny_model):
    model, others = _native.Model(str(tiny_model("llama"))), thread_ids()
    backend, entries = _native.LlamaBackend(model, cells=64), [(65 + i, i, 0, True) for i in range(40)]
    backend.set_threads(1, 3)

    found = backend.run(entries[:8])
    assert thread_ids() <= others  # One of an earlier test's may have ended.
    found += backend.run(entries[8:38])
    assert len(thread_ids() - others) == 2
    found += backend.run(entries[38:])

    assert np.array_equal(found, _native.LlamaBackend(model, cells=64).run(entries))


def test_huge_pages_are_asked_for_unless_that_is_turned_off(smollm2):
    def marked_mappings(wanted):
        before = Path("/proc/self/smaps").read_text().count(" hg")
        _model = _native.Model(str(smollm2), huge_pages=wanted)
        return Path("/proc/self/smaps").read_text().count(" hg") - before

    assert marked_mappings(False) <= 0 < marked_mappings(True)


@pytest.mark.skipif(not Path("/proc/self/numa_maps").exists(), reason="this system has no NUMA")
def test_memory_is_interleaved_while_weights_load_and_no_longer(smollm2):
    with ThreadPoolExecutor(1) as loader:
        policies = Path(f"/proc/self/task/{loader.submit(threading.get_native_id).result()}/numa_maps")

        def seen_while_loading():
            loading, seen = loader.submit(_native.Model, str(smollm2), interleave=True), False
            while not loading.done():
                seen |= "interleave" in policies.read_text()
            return seen

        wait_until(seen_while_loading)
        assert "interleave" not in policies.read_text()
