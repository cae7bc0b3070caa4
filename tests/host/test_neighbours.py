from types import SimpleNamespace

import pytest

from reame.host import neighbours
from reame.host.neighbours import BackOff, Meter, backed_off


@pytest.mark.parametrize(
    ("threads", "free", "expected"),
    [(2, 2, 2), (2, 1.6, 2), (2, 1.1, 1), (2, 0, 1), (8, 6.2, 6), (8, 4, 4), (8, 0, 2), (2, 24, 2)],
)
def test_threads_follow_the_cpus_that_are_left(threads, free, expected):
    assert backed_off(threads, free) == expected


def test_it_backs_off_and_returns_but_not_for_a_moment_s_noise():
    changes = []
    watcher = BackOff((2, 4), range(4), lambda *counts: changes.append(counts))

    for taken in [0, 2, 0, 2, 2, 0]:
        watcher.observe(taken)
    assert changes == []
    for taken in [2] * 5 + [3.5] * 3 + [0.1] * 5:
        watcher.observe(taken)
    assert changes == [(2, 2), (1, 1), (2, 4)]


@pytest.mark.parametrize(("niceness", "expected"), [(0, 0.75), (10, 1.5)])
def test_steal_and_other_programs_count_but_not_we_nor_nicer_ones_nor_other_cpus(
    monkeypatch, niceness, expected
):
    monkeypatch.setattr("os.nice", lambda _: niceness)
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(
        neighbours, "time", SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: 0.5 * clock.now)
    )
    shares = [{"user": 0.75, "steal": 0.25}, {"nice": 0.75, "system": 0.25}, {"user": 1}]
    monkeypatch.setattr(
        neighbours.psutil,
        "cpu_times",
        lambda percpu: [
            SimpleNamespace(**{kind: s * clock.now for kind, s in cpu.items()}) for cpu in shares
        ],
    )
    meter = Meter({0, 1})
    clock.now = 8

    assert meter.taken() == expected
