import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reame import _native
from tests.support.stepping import Stepper, alone


def test_streams_advance_in_the_same_passes():
    stepper = Stepper()
    for own in range(3):
        stepper.submit([own] * 4, 10)
    stepper.drain()
    assert stepper.backend.passes == [12] + [3] * 9


def test_a_long_prompt_does_not_freeze_another_stream():
    stepper = Stepper(cells=2048, script=[65] * 200)
    talker = stepper.submit([1, 2], 100, stream=True)
    stepper.step()
    reader = stepper.submit([3] * 1000, 1)
    while reader not in stepper.finished:
        before = len(stepper.chunks[talker])
        stepper.step()
        assert len(stepper.chunks[talker]) == before + 1
    assert max(stepper.backend.passes) <= 65


def test_a_short_prompt_overtakes_a_long_prefill():
    stepper = Stepper(cells=2048)
    stepper.submit([3] * 1000, 1)
    stepper.step()
    short = stepper.submit([4] * 10, 1)
    stepper.step()
    assert list(stepper.finished) == [short]


def test_a_stream_of_short_prompts_cannot_starve_a_long_one():
    stepper = Stepper(cells=4096)
    long = stepper.submit([3] * 1000, 1)
    for own in range(100):
        for user in range(3):
            stepper.submit([own + 10, user] * 40, 1)
        stepper.step()
    assert long in stepper.finished


@pytest.mark.parametrize("rewinds", [True, False])
def test_when_the_budget_is_full_requests_are_preempted_and_none_fails(rewinds):
    stepper = Stepper(cells=256, rewinds=rewinds)
    ids = {own: stepper.submit([own] * 20, 200, temperature=1, seed=own) for own in range(4)}
    stepper.drain()
    assert stepper.engine.load().preemptions > 0
    for own, request_id in ids.items():
        assert stepper.finished[request_id].tokens == alone([own] * 20, 200, temperature=1, seed=own)
        assert stepper.finished[request_id].tally.cached == 0


def test_a_request_may_fill_the_whole_context():
    assert len(Stepper(cells=64).run([1] * 60, 4).tokens) == 4


@pytest.mark.parametrize(("prompt", "max_tokens"), [([], 1), ([1] * 61, 4), ([999], 1), ([-1], 1)])
def test_a_request_that_could_never_run_is_refused(prompt, max_tokens):
    with pytest.raises(ValueError, match=r"context|vocabulary"):
        Stepper(cells=64).submit(prompt, max_tokens)


def test_a_queued_request_can_be_cancelled_without_running():
    stepper = Stepper(parallel=1)
    stepper.submit([1] * 5, 3)
    queued = stepper.submit([2] * 50)
    stepper.step()
    stepper.engine.cancel(queued)
    stepper.drain()
    assert stepper.finished[queued].reason.name == "cancelled"
    assert stepper.computed == 5 + 2


def test_a_cached_prompt_goes_first_but_cannot_starve_the_others():
    stepper = Stepper(parallel=1)
    known = stepper.run([1] * 50, 1).id
    unknown = stepper.submit([2] * 50, 1)
    cached = [stepper.submit([1] * 50 + [own], 1) for own in range(20)]
    stepper.drain()
    assert list(stepper.finished) == [known, *cached[:8], unknown, *cached[8:]]


def test_idle_work_gives_way_and_goes_on_where_it_stopped():
    stepper = Stepper()
    idle = stepper.submit([1] * 500, 0, tier=_native.Tier.idle)
    stepper.step()
    urgent = stepper.submit([2] * 10, 5)
    stepper.drain()
    assert list(stepper.finished) == [urgent, idle]
    assert stepper.backend.passes[1:6] == [10, 1, 1, 1, 1]
    assert stepper.computed == 500 + 10 + 4


def test_a_failed_pass_fails_the_requests_in_it_and_no_others():
    stepper = Stepper(parallel=1)
    stepper.backend.fail_next_pass()
    unlucky, waiting = stepper.submit([1] * 10), stepper.submit([1] * 10)
    stepper.drain()
    assert stepper.finished[unlucky].error == "the pass failed, as scripted"
    assert stepper.finished[waiting].tokens == alone([1] * 10)


requests = st.fixed_dictionaries(
    {
        "runs": st.lists(st.tuples(st.integers(0, 2), st.integers(1, 40)), min_size=1, max_size=3),
        "max_tokens": st.integers(0, 60),
        "temperature": st.sampled_from([0, 0.3]),
        "drafts": st.booleans(),
        "tier": st.sampled_from(_native.Tier),
        "tenant": st.sampled_from(["a", "b", "c"]),
        "group": st.integers(0, 2),
        "scored": st.booleans(),
        "grammar": st.booleans(),
        "private": st.booleans(),
        "steps_after": st.integers(0, 6),
        "cancel": st.booleans(),
    }
)


@settings(max_examples=300, deadline=None)
@given(st.lists(requests, max_size=25), st.integers(1, 6), st.sampled_from([0, 1]), st.booleans())
def test_no_schedule_changes_an_answer_or_leaks_a_cell(plan, parallel, memory, rewinds):
    stepper = Stepper(parallel=parallel, cells=200, memory=memory, rewinds=rewinds)
    grammar = _native.Grammar(_native.Lexicon(stepper.backend, None), 'root ::= ([a-c] "=key;"){1,9}', None)
    expected = {}
    for seed, each in enumerate(plan):
        prompt = [token for token, count in each["runs"] for _ in range(count)]
        sampling = {"max_tokens": each["max_tokens"], "temperature": each["temperature"], "seed": seed}
        constraint = grammar.start if each["grammar"] else lambda: None
        request_id = stepper.submit(
            prompt,
            sources=[_native.LookupSource()] if each["drafts"] else [],
            tier=each["tier"],
            tenant=each["tenant"],
            # A group is one caller's.
            group=each["group"] and abs(hash((each["group"], each["tier"], each["tenant"]))),
            scoring=_native.Scoring(likeliest=2) if each["scored"] else None,
            scored_from=1,
            constraint=constraint(),
            root=None if each["private"] else bytes(32),
            **sampling,
        )
        expected[request_id] = (
            alone(prompt, script={"memory": memory}, constraint=constraint(), **sampling),
            each["cancel"],
        )
        for _ in range(each["steps_after"]):
            stepper.step()
        if each["cancel"]:
            stepper.engine.cancel(request_id)
    stepper.drain()

    for request_id, (tokens, cancelled) in expected.items():
        finished = stepper.finished[request_id]
        assert finished.error == ""
        assert finished.tokens == (tokens[: len(finished.tokens)] if cancelled else tokens)
    load = stepper.engine.load()
    assert (load.running, load.waiting, load.cells_pinned) == (0, 0, 0)
    assert load.cells_used == stepper.backend.used_cells
