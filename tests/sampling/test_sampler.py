import numpy as np
import pytest
from reame._testing import Sampler

from reame._native import SamplingOptions

LOGITS = np.random.default_rng(0).normal(0, 2, 300).astype(np.float32)
DRAWS = 20_000


def draws(count, logits=LOGITS, context=(), **options):
    sampler = Sampler(SamplingOptions(**options))
    return [sampler.draw(np.asarray(logits, np.float32), context) for _ in range(count)]


def distribution(temperature=1, top_k=0, top_p=1, min_p=0):
    order = np.argsort(-LOGITS)
    weights = np.exp((LOGITS[order] - LOGITS.max()).astype(float) / temperature)
    if top_k:
        weights[top_k:] = 0
    weights[np.cumsum(weights) - weights >= top_p * weights.sum()] = 0
    weights[weights < min_p] = 0
    return (weights / weights.sum())[np.argsort(order)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.5},
        {"top_k": 5},
        {"top_p": 0.6},
        {"min_p": 0.2},
        {"temperature": 1.7, "top_k": 40, "top_p": 0.8, "min_p": 0.05},
    ],
)
def test_draws_follow_the_distribution_that_the_options_describe(options):
    expected = distribution(**options) * DRAWS
    seen = np.bincount(draws(DRAWS, **options), minlength=len(LOGITS))
    assert not seen[expected == 0].any()
    assert np.all(np.abs(seen - expected) <= 5 * np.sqrt(expected) + 2)


@pytest.mark.parametrize(
    "options", [{"temperature": 0}, {"top_k": 1}, {"top_p": 0}, {"min_p": 1}, {"temperature": 1e-30}]
)
def test_the_narrowest_options_are_greedy(options):
    assert set(draws(50, **options)) == {LOGITS.argmax()}


def test_a_seed_repeats_and_another_differs():
    assert draws(30, seed=1) == draws(30, seed=1) != draws(30, seed=2)


def test_presence_costs_once_and_frequency_every_time():
    assert draws(4, [3, 2, 0], temperature=0, presence_penalty=1.5) == [0, 1, 0, 0]
    assert draws(6, [3, 2.1, 0], temperature=0, frequency_penalty=1.5) == [0, 1, 0, 1, 0, 2]


def test_the_repeat_penalty_lowers_recent_tokens_of_either_sign_once():
    assert draws(1, [3, 2], [0], temperature=0, repeat_penalty=2) == [1]
    assert draws(1, [-2, -3], [0], temperature=0, repeat_penalty=2) == [1]
    assert draws(1, [3, 1], [0, 0], temperature=0, repeat_penalty=2) == [0]


def test_a_bias_shifts_its_token():
    assert draws(1, temperature=0, logit_bias={7: 100}) == [7]


def test_logits_that_are_not_numbers_are_an_error():
    with pytest.raises(RuntimeError, match="not a number"):
        draws(1, [np.nan] * 4)
