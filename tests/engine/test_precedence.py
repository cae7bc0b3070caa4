import pytest

from reame._native import Reading, Tier
from tests.support.stepping import Stepper, alone


def test_an_urgent_request_takes_the_seat_of_a_background_one_which_loses_nothing():
    stepper = Stepper(parallel=1)
    overnight = stepper.submit([1] * 10, 50, tier=Tier.flex)
    stepper.step(5)
    editor = stepper.submit([2] * 10, 3, tier=Tier.priority)
    stepper.step(3)
    assert list(stepper.finished) == [editor]
    stepper.drain()
    assert stepper.finished[overnight].tokens == alone([1] * 10, 50)
    assert stepper.computed == (10 + 49) + (10 + 2)


def test_priority_overtakes_the_tenants_own_queue_and_prefill():
    stepper = Stepper(parallel=2, cells=4096)
    for own in range(3):
        stepper.submit([own] * 1000, 5)
    stepper.step()
    urgent = stepper.submit([9] * 10, 2, tier=Tier.priority)
    stepper.step(2)
    assert list(stepper.finished) == [urgent]


def test_a_tenant_with_a_long_queue_takes_turns_with_a_newcomer_whatever_tier_it_claims():
    stepper = Stepper(parallel=1)
    for own in range(20):
        stepper.submit([own] * 10, 10, tenant="greedy", tier=Tier.priority)
    stepper.step(35)
    modest = [stepper.submit([own + 50] * 10, 10, tenant="modest") for own in range(3)]
    stepper.drain()
    places = [list(stepper.finished).index(each) for each in modest]
    assert places == [4, 6, 8]


def test_a_tenant_that_holds_every_seat_gives_some_up():
    stepper = Stepper(parallel=4)
    for own in range(4):
        stepper.submit([own] * 5, 200, tenant="first")
    stepper.step(3)
    late = stepper.submit([9] * 5, 4, tenant="second")
    stepper.step(4)
    assert list(stepper.finished) == [late]


def test_a_request_cancelled_after_some_tokens_may_still_finish_within_them():
    stepper = Stepper()
    short, long = stepper.submit([1], 5), stepper.submit([2], 50)
    for each in (short, long):
        stepper.engine.cancel(each, after=5)
    stepper.drain()
    assert [(each.reason.name, len(each.tokens)) for each in stepper.finished.values()] == [
        ("length", 5),
        ("cancelled", 5),
    ]


def behind_a_misfit(**script):
    """One request runs for 100 passes, and the next fits only once that one has gone."""
    stepper = Stepper(cells=1024, **script)
    running, misfit = stepper.submit([1] * 400, 100), stepper.submit([2] * 950, 2)
    stepper.step(10)
    return stepper, running, misfit


def test_any_number_of_short_requests_go_ahead_of_one_that_does_not_fit():
    stepper, _, _ = behind_a_misfit()
    for own in range(30):
        short = stepper.submit([own + 10] * 3, 2)
        stepper.step(2)
        assert short in stepper.finished
    assert stepper.engine.load().preemptions == 0


@pytest.mark.parametrize("rewinds", [True, False])
def test_those_that_went_ahead_give_the_room_back_at_once_and_lose_nothing(rewinds):
    stepper, running, misfit = behind_a_misfit(rewinds=rewinds)
    shared, ahead = [3] * 50, {}
    while misfit not in stepper.finished:
        prompt = [*shared, len(ahead) + 10]
        ahead[stepper.submit(prompt, 30)] = prompt
        stepper.step(7)
    order = list(stepper.finished)
    assert 0 < order.index(running) == order.index(misfit) - 1
    stepper.drain()
    for request_id, prompt in ahead.items():
        assert stepper.finished[request_id].tokens == alone(prompt, 30)


@pytest.mark.parametrize("cells", [256, 512, 8192])
@pytest.mark.parametrize("reads", [False, True])
def test_many_choices_of_one_request_never_shut_out_another_tenant(cells, reads):
    stepper = Stepper(cells=cells)
    for own in range(128):
        stepper.submit([1] * 10, 100 + own, tenant="many", group=1, temperature=1, seed=own)
    for own in range(30):
        stepper.step(11)
        prompt = [own + 10] * 60
        if reads:
            reading = Reading(prefix=0, token_layers=[], pooled_layers=[2], averaged=(0, 60))
            short = stepper.submit(prompt, 0, tenant="other", reading=reading, group=2)
        else:
            short = stepper.submit(prompt, 2, tenant="other")
        stepper.step(3)
        assert short in stepper.finished


def test_many_choices_take_turns_with_another_tenant_for_the_only_seat():
    stepper = Stepper(parallel=1)
    for own in range(128):
        stepper.submit([1] * 10, 10 + own, tenant="many", group=1)
    stepper.step()
    short = stepper.submit([2] * 10, 2, tenant="other")
    stepper.drain()
    assert list(stepper.finished).index(short) == 8


def test_nothing_is_preempted_for_a_request_that_would_not_fit_even_so():
    stepper = Stepper(cells=1024)
    for _ in range(4):
        stepper.submit([1] * 200, 20, tenant="first", group=1)
    stepper.step(8)
    stepper.submit([2] * 900, 2, tenant="second")
    stepper.drain()
    assert stepper.engine.load().preemptions == 0
