import math
import random

from reame.decide.thresholds import fit


def test_answers_that_pass_are_as_often_right_as_was_asked():
    chance = random.Random(0)

    def overconfident(count):
        return [(each, chance.random() < each**3) for each in (chance.random() ** 0.3 for _ in range(count))]

    least, is_checked = fit(overconfident(2000), 0.9, 0.8)
    passed = [is_right for confidence, is_right in overconfident(5000) if confidence >= least]
    assert is_checked
    assert 0.87 < sum(passed) / len(passed) < 0.93


def test_nothing_passes_if_the_surest_answers_are_wrong():
    assert fit([(0.99, False)] * 15 + [(0.99, True)] * 9, 0.9, 0.8).least == math.inf


def test_a_few_known_answers_can_raise_the_threshold_and_not_lower_it():
    assert fit([(0.3, True)] * 10, 0.9, 0.8) == (0.8, False)
    assert 0.9 < fit([(0.9, False), (0.3, True)], 0.9, 0.8).least < 0.91
