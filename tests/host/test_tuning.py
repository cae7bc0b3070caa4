import json
import math

import pytest

from reame import Engine, _native
from reame.host import tuning as module
from reame.host.cores import Cores
from reame.host.stopwatch import Speed
from reame.host.tuning import Tuned, Tuning


def cores(cpus, physical, quota=math.inf):
    return Cores(cpus=frozenset(range(cpus)), physical=physical, quota=quota, nodes=(frozenset(range(cpus)),))


def test_siblings_and_fewer_threads_are_tried_within_the_quota():
    assert Tuning(cores(16, 8), [], "auto").candidates() == [4, 8, 16]
    assert Tuning(cores(16, 8, quota=2), [], "auto").candidates(thorough=True) == [1, 2]


def test_decode_and_prefill_get_their_own_counts_and_a_small_gain_changes_nothing():
    tuning = Tuning(cores(16, 8), [], "auto")

    assert tuning.best({4: Speed(8, 20), 8: Speed(10, 10), 16: Speed(12, 8)}) == (4, 16)
    assert tuning.best({4: Speed(9.5, 20), 8: Speed(10, 10), 16: Speed(12, 9.5)}) == (8, 8)


def test_it_is_remembered_for_one_model_on_one_host(tiny_model):
    parts, tuned = [tiny_model("llama")], Tuned(decode=2, prefill=4)
    Tuning(cores(4, 4), parts, "auto").remember(tuned)

    assert Tuning(cores(4, 4), parts, "auto").recall() == tuned
    assert Tuning(cores(8, 4), parts, "auto").recall() is None
    assert Tuning(cores(4, 4), parts, "stock").recall() is None
    assert Tuning(cores(4, 4), [tiny_model("moe")], "auto").recall() is None


STORED = {"version": 1, "decode": 1, "prefill": 2, "thorough": True, "stock_gain": 0.5}


@pytest.mark.parametrize(
    "change",
    [{}, {"version": 2}, {"decode": 0}, {"decode": 99}, {"prefill": "2"}, {"stock_gain": "x"}],
    ids=str,
)
def test_version_1_opens_and_what_is_damaged_is_measured_again(reame_home, change):
    tuning = Tuning(cores(4, 4), [], "auto")
    tuning.remember(Tuned(decode=4, prefill=4))
    [file] = (reame_home / "tuning").iterdir()
    file.write_text(json.dumps(STORED | change))

    assert tuning.recall() == (None if change else Tuned(decode=1, prefill=2, thorough=True, stock_gain=0.5))
    file.write_bytes(b"[\xff")
    assert tuning.recall() is None


@pytest.fixture
def starts(tiny_model, monkeypatch):
    """Starts an engine on a host where one thread decodes best. Gives what it measured, and then ran on."""
    measured, chosen = [], []

    def time_threads(backend, counts, rounds):
        measured.append(counts)
        return {1: Speed(1, 2), 2: Speed(2, 1)}

    monkeypatch.setattr(Cores, "find", lambda: cores(2, 2))
    monkeypatch.setattr("reame.engine.confined_to", lambda cpus: pytest.MonkeyPatch.context())
    monkeypatch.setattr(module, "time_threads", time_threads)
    monkeypatch.setattr(_native.LlamaBackend, "set_threads", lambda _, *counts: chosen.append(counts))

    def start(taken=0, **settings):
        measured.clear()
        chosen.clear()
        monkeypatch.setattr(module.Meter, "taken", lambda _: taken)
        Engine(tiny_model("llama"), **settings).close()
        return bool(measured), chosen[0]

    return start


def test_the_first_quiet_start_measures_and_later_ones_remember(starts):
    assert starts(taken=1) == (True, (2, 2))
    assert starts() == (True, (1, 2))
    assert starts() == (False, (1, 2))
    assert starts(prefill_threads=3) == (False, (1, 3))


def test_nothing_is_measured_when_it_is_set_or_could_not_be_kept(starts, reame_home):
    assert starts(threads=3) == (False, (3, 3))
    assert starts(cache_mb=0) == (False, (2, 2))
    assert not (reame_home / "tuning").exists()
