from reame._native import Tier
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
