import pytest

from benchmarks.heats import Result, figure, gains, starting_order
from benchmarks.report import markdown
from benchmarks.server import Answer
from benchmarks.workloads import Unit, scripts


def answer(seconds=1.0, cached=800, completion=90):
    return Answer(seconds, 860, cached, completion, "stop", "")


def results(contender, values, unit=Unit.LATENCY, **tokens):
    return [Result(i, contender, "Job", unit, value, [answer(**tokens)]) for i, value in enumerate(values, 1)]


def test_every_contender_leads_in_turn():
    orders = ["".join(starting_order(list("abc"), number)) for number in range(1, 5)]
    assert orders == ["abc", "bca", "cab", "abc"]


@pytest.mark.parametrize(
    ("unit", "expected"), [(Unit.LATENCY, 2.0), (Unit.WALL_A_REQUEST, 4.0), (Unit.WALL_100_TOKENS, 6.0)]
)
def test_a_figure_follows_its_unit(unit, expected):
    answers = [answer(9.0, completion=150), answer(1.0, completion=20), answer(2.0, completion=30)]
    assert figure(unit, 12.0, answers) == expected


def test_the_gain_of_several_users_compares_time_per_output_token():
    script = next(scripts("prose-users", seed=0))
    timed = {
        leg.name: Result(1, "ours", leg.name, leg.unit, {3: 0.8, 1: 2.0}[leg.users], []) for leg in script
    }
    assert [(gain.unit, gain.value) for gain in gains(script, timed)] == [(Unit.GAIN, 2.5)]


def test_the_table_gives_medians_spreads_ratios_and_the_work_done():
    race = results("ours", [0.5, 9.0, 0.25]) + results("a|b", [2.0, 1.0, 3.0], cached=None, completion=80)
    lines = markdown(race, ["ours", "a|b"]).splitlines()
    assert lines[0] == "Median (min-max) of 3 rounds. A ratio above 1 means that ours is faster."
    assert r"| Measure | Unit | ours | a\|b | vs a\|b |" in lines
    assert "| Job | s | 0.500 (0.250-9.000) | 2.00 (1.00-3.00) | 4.00x |" in lines
    assert "| Job | 860 / 800 / 90 | 860 / ? / 80 |" in lines


def test_a_gain_is_not_divided_again():
    race = results("ours", [2.5], Unit.GAIN) + results("peer", [1.5], Unit.GAIN)
    assert "| Job | x | 2.50 (2.50-2.50) | 1.50 (1.50-1.50) |  |" in markdown(race, ["ours", "peer"])


def test_more_rows_an_hour_is_faster():
    assert figure(Unit.ROWS_AN_HOUR, 2.0, [answer()] * 3) == 5400
    race = results("ours", [90], Unit.ROWS_AN_HOUR) + results("peer", [30], Unit.ROWS_AN_HOUR)
    assert "| 3.00x |" in markdown(race, ["ours", "peer"])


def test_a_prefill_is_the_median_rate_and_more_is_faster():
    unit = Unit.PROMPT_TOKENS_A_SECOND
    assert figure(unit, 12.0, [answer(9.0), answer(1.0), answer(2.0)]) == 430
    assert "| 3.00x |" in markdown(
        results("ours", [90], unit) + results("peer", [30], unit), ["ours", "peer"]
    )
