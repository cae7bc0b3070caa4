import psutil
import pytest

from reame import Engine
from reame.host.paging import running_engines
from reame.host.ram import MIB, Ram

GROUPS = "sys/fs/cgroup/"


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/box/inner",
            f"{GROUPS}box/memory.max": 100 * MIB,
            f"{GROUPS}box/memory.current": 90 * MIB,
            f"{GROUPS}box/memory.stat": f"anon 1\nactive_file {10 * MIB}\ninactive_file {20 * MIB}",
            f"{GROUPS}box/inner/memory.max": "max",
            f"{GROUPS}box/inner/memory.current": 1,
        },
        {
            f"{GROUPS}memory/memory.limit_in_bytes": 100 * MIB,
            f"{GROUPS}memory/memory.usage_in_bytes": 90 * MIB,
            f"{GROUPS}memory/memory.stat": f"inactive_file 5\ntotal_inactive_file {30 * MIB}",
        },
    ],
    ids=["v2", "v1"],
)
def test_a_container_s_limit_holds_and_its_cached_files_count_as_free(root_with, files):
    assert Ram.find(root_with(files)) == Ram(total=100 * MIB, free=40 * MIB, in_container=True)


def test_without_a_limit_it_is_the_machine_s(root_with):
    files = {
        f"{GROUPS}memory/memory.limit_in_bytes": 2**63 - 4096,
        f"{GROUPS}memory/memory.usage_in_bytes": 1,
    }

    assert Ram.find(root_with(files)).total == psutil.virtual_memory().total


def test_an_engine_s_swap_and_faults_are_found_and_other_programs_are_not(root_with, monkeypatch):
    def stat(faults):
        return {"7777777/stat": f"7777777 (odd) name) S 1 1 1 0 -1 0 50 0 {faults} 0 3"}

    maps = {"7777777/maps": "0-1 r--p 0 0:0 1 /opt/reame/libreame-llama.so", "7777778/maps": "/lib/libc.so"}
    root = root_with(maps | stat(100) | {"7777777/status": "Name:\tx\nVmRSS:\t 2048 kB\nVmSwap:\t 1024 kB"})
    monkeypatch.setattr("time.sleep", lambda _: root_with(stat(140)))

    [engine] = running_engines(root)

    assert (engine.resident_bytes, engine.swapped_bytes, engine.faults_per_second) == (2 * MIB, MIB, 40)


def test_an_engine_starts_where_a_sandbox_hides_the_system_s_figures(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path), raising=False)

    with Engine(tiny_model("llama")) as engine:
        assert engine.context_length == 1024
