import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.gates.judge import PAUSES, TOLERANCE, Judge, Record
from reame import _testing

MILLISECOND = 0.001


class Machine:
    """A clock that only work and sleep move. `slowness` says how slow the machine is at a given time."""

    def __init__(self, slowness=lambda now: 1):
        self.now, self.pauses, self._slowness = 0.0, [], slowness
        self.judge = Judge(lambda: self.now, self._sleep)

    def _sleep(self, seconds):
        self.pauses.append(seconds)
        self.now += seconds

    def work(self, milliseconds):
        """Takes a number, or a function that gives one for each call."""

        def run():
            cost = milliseconds() if callable(milliseconds) else milliseconds
            self.now += cost * MILLISECOND * self._slowness(self.now)

        return run

    def verdict(self, path, reference, limit):
        return self.judge.verdict(self.work(path), self.work(reference), limit)


@pytest.mark.parametrize(
    "slowness",
    [lambda now: 1, lambda now: 50, lambda now: 1 if now < 0.1 else 5, lambda now: 5 if now < 0.25 else 1],
    ids=["fast", "slow", "slowing", "recovering"],
)
def test_the_speed_of_the_machine_does_not_move_a_ratio(slowness):
    machine = Machine(slowness)
    verdict = machine.verdict(2, 1, limit=2.1)
    assert verdict.passed
    assert verdict.ratio == pytest.approx(2)
    assert machine.pauses == [0]


def test_interruptions_of_most_calls_do_not_move_a_ratio():
    costs = itertools.cycle([30, 9, 12, 40, 2])
    assert Machine().verdict(lambda: next(costs), 1, limit=3).ratio == pytest.approx(2)


def test_a_slow_first_call_in_every_turn_does_not_move_a_ratio():
    costs = itertools.cycle([30, 10])
    assert Machine().verdict(lambda: next(costs), 10, limit=5).ratio == pytest.approx(1)


def test_a_clock_that_ticks_less_often_than_calls_end_still_gives_the_ratio():
    machine = Machine()
    judge = Judge(clock=lambda: machine.now // (10 * MILLISECOND) * 10 * MILLISECOND)
    assert judge.ratio(machine.work(0.3), machine.work(0.1)) == pytest.approx(3, rel=0.05)


def test_a_slower_path_fails_after_every_measurement():
    machine = Machine()
    verdict = machine.verdict(3, 1, limit=2.9)
    assert not verdict.passed
    assert verdict.ratio == pytest.approx(3)
    assert machine.pauses == list(PAUSES)


def test_a_disturbance_of_the_path_alone_is_waited_out():
    machine = Machine()
    assert machine.verdict(lambda: 4 if machine.now < 3 else 1, 1, limit=2).passed
    assert machine.pauses == list(PAUSES[:3])


def test_a_record_tightens_the_limit_of_its_gate_and_never_loosens_it(tmp_path):
    file = tmp_path / "build" / "gates.json"
    Record(file).keep("hash", 2)
    Record(file).keep("trie", 10)
    limits = [Record(file).tighten(gate, 5) for gate in ("hash", "trie", "other")]
    assert limits == [2 * TOLERANCE, 5, 5]


GATED = """
import pytest
from tests.benchmarks.test_gates import Machine

machine = Machine()

@pytest.fixture
def judge():
    return machine.judge

def test_path(gate):
    gate(machine.work({milliseconds}), machine.work(1), limit=4, recordable={recordable})
"""


def run_gates(project, *flags):
    (project / "pytest.ini").write_text("[pytest]\n")
    command = [sys.executable, "-B", "-m", "pytest", "-p", "benchmarks.gates.conftest", project]
    command += ["--benchmark-max-time=0.001", f"--benchmark-storage={project}", *flags]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs pytest on one gate with a limit of 4, in a project of its own."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # With it, pytest-benchmark times nothing.

    def run(milliseconds, *flags, recordable=True):
        (tmp_path / "test_path.py").write_text(GATED.format(milliseconds=milliseconds, recordable=recordable))
        return run_gates(tmp_path, *flags)

    return run


def test_a_gate_over_its_limit_fails_the_run_and_is_not_recorded(bench, tmp_path):
    run = bench(5, "--record-ratios")
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "it takes 5.00 of its reference's time; the limit is 4.00" in run.stdout
    assert not (tmp_path / "build").exists()


def test_a_gate_may_decline_to_be_recorded(bench, tmp_path):
    assert bench(1, "--record-ratios", recordable=False).returncode == pytest.ExitCode.OK
    assert not (tmp_path / "build").exists()


def test_an_untimed_run_judges_nothing(bench):
    assert bench(5, "--benchmark-disable").returncode == pytest.ExitCode.OK


def test_a_record_binds_later_runs_until_it_is_made_again(bench):
    assert bench(1, "--record-ratios").returncode == pytest.ExitCode.OK
    assert bench(2).returncode == pytest.ExitCode.TESTS_FAILED
    assert bench(2, "--record-ratios").returncode == pytest.ExitCode.OK
    assert bench(2).returncode == pytest.ExitCode.OK


COUNTED = """
from benchmarks.gates.counts import counting
from reame import _testing

def test_path(count_gate):
    inputs, none = _testing.BatchInputs([([1] * 40, 0, [])]), _testing.BatchInputs([])
    count_gate(counting(lambda: inputs.assemble(128), lambda: none.assemble(128)))
"""


@pytest.mark.skipif(_testing.count_instructions(int) is None, reason="it takes x86-64 Linux to count")
def test_a_path_that_does_its_work_twice_fails_against_its_recorded_count(tmp_path):
    (tmp_path / "test_path.py").write_text(COUNTED)
    flags = [["--record-counts"], [], ["--twice"]]
    recorded, once, twice = (run_gates(tmp_path, *each) for each in flags)
    assert "1 passed" in recorded.stdout
    assert "1 passed" in once.stdout
    assert "instructions, where the record has" in twice.stdout
    assert twice.returncode == pytest.ExitCode.TESTS_FAILED
