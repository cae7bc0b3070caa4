"""Whatever is drafted, the output has the target's distribution. Every test here is seeded."""

from collections import Counter

import numpy as np
import pytest

from reame import _native, _testing
from tests.support.stepping import Stepper, accepted, drafted

RANDOM = np.random.default_rng(1)
TARGET = RANDOM.normal(0, 1.5, 12).astype(np.float32)
DRAFT = (TARGET + RANDOM.normal(0, 1.5, 12)).astype(np.float32)
TRIALS = 6000


def differ(a, b):
    """Whether two samples of one size differ in any outcome by five standard deviations."""
    a, b = Counter(a), Counter(b)
    return any(abs(a[outcome] - b[outcome]) > 5 * (a[outcome] + b[outcome]) ** 0.5 for outcome in a | b)


def samplers(options, first_seed=0):
    for seed in range(first_seed, first_seed + TRIALS):
        yield _testing.Sampler(_native.SamplingOptions(seed=seed, repeatable=False, **options))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.6},
        {"top_k": 4},
        {"top_p": 0.7},
        {"min_p": 0.15},
        {"repeat_penalty": 2, "logit_bias": {3: 2}},
    ],
)
def test_sampled_drafts_leave_the_distribution_as_it_is(options):
    context = [int(TARGET.argmax())]
    plain = [sampler.draw(TARGET, context) for sampler in samplers(options, first_seed=TRIALS)]
    proposed, judged = [], []
    for sampler in samplers(options):
        proposal = sampler.propose(DRAFT, context)
        proposed.append(proposal.token)
        judged.append(sampler.draw(TARGET, context, proposal))
    assert not differ(judged, plain)

    # The same check catches the classic mistake: after a rejection, drawing from p and not from p - q.
    mistaken = [
        own if own == draft else other for own, draft, other in zip(judged, proposed, plain, strict=True)
    ]
    assert differ(mistaken, plain)


def test_a_draft_from_the_same_distribution_is_always_accepted():
    for sampler in samplers({}):
        proposal = sampler.propose(TARGET, [])
        assert sampler.draw(TARGET, [], proposal) == proposal.token


def test_penalties_count_what_was_generated_and_not_what_was_proposed():
    def two_tokens(sampler, proposes):
        return tuple(sampler.draw(TARGET, [], sampler.propose(DRAFT, []) if proposes else None) for _ in "12")

    penalties = {"presence_penalty": 1.5, "frequency_penalty": 1}
    plain = [two_tokens(sampler, False) for sampler in samplers(penalties, first_seed=TRIALS)]
    assert not differ([two_tokens(sampler, True) for sampler in samplers(penalties)], plain)
    assert differ([two_tokens(sampler, True) for sampler in samplers({})], plain)


def three_tokens(*, memory):
    return _testing.ScriptedBackend(["a", "b", "c"], memory=memory)


def sample_through_the_engine(draft_memory, *, repeatable, first_seed):
    stepper = Stepper(three_tokens(memory=2))
    sources = (
        []
        if draft_memory is None
        else [_native.ModelSource(three_tokens(memory=draft_memory), stepper.backend)]
    )
    return [
        stepper.run([0, 1], 4, temperature=2, seed=seed, repeatable=repeatable, sources=sources)
        for seed in range(first_seed, first_seed + TRIALS)
    ]


def test_whole_generations_with_a_draft_model_are_distributed_as_those_without():
    plain = sample_through_the_engine(None, repeatable=False, first_seed=TRIALS)
    assisted = sample_through_the_engine(1, repeatable=False, first_seed=0)
    assert TRIALS / 10 < sum(map(accepted, assisted)) < 0.9 * sum(map(drafted, assisted))
    for place in range(3):
        pairs = ([tuple(each.tokens[place : place + 2]) for each in sample] for sample in (plain, assisted))
        assert not differ(*pairs)


def test_a_seeded_request_has_the_same_text_with_a_draft_model():
    plain = sample_through_the_engine(None, repeatable=True, first_seed=0)
    assisted = sample_through_the_engine(2, repeatable=True, first_seed=0)
    assert sum(map(accepted, assisted)) > 0
    assert [each.tokens for each in assisted] == [each.tokens for each in plain]
