import pytest

from tests.support.stepping import Stepper, alone

RULES = [token % 200 for token in range(7, 307)]


def test_a_shared_prefix_is_reused_exactly_to_the_token():
    stepper = Stepper()
    stepper.run([*RULES, 1, 2, 3])
    second = stepper.run([*RULES, 1, 9, 9])
    assert (second.tally.cached, second.tally.computed) == (301, 2)
    assert second.tokens == alone([*RULES, 1, 9, 9])


def test_an_identical_prompt_computes_only_its_last_token():
    stepper = Stepper()
    first, second = stepper.run(RULES), stepper.run(RULES)
    assert (second.tally.computed, second.tokens) == (1, first.tokens)


@pytest.mark.parametrize("rewinds", [True, False])
def test_generated_tokens_are_reused_by_the_next_turn(rewinds):
    stepper = Stepper(rewinds=rewinds)
    turn = [*RULES, *stepper.run(RULES, 20).tokens, 5, 6]
    second = stepper.run(turn)
    assert second.tally.computed == 3  # The last token that was drawn, and the two new ones.
    assert second.tokens == alone(turn)


@pytest.mark.parametrize("rewinds", [True, False])
def test_requests_that_arrive_together_compute_and_hold_their_prefix_once(rewinds):
    stepper = Stepper(rewinds=rewinds, cells=2048)
    prompts = [[*RULES, *[own] * 10] for own in range(4)]
    ids = [stepper.submit(prompt, 1) for prompt in prompts]
    stepper.drain()
    assert stepper.computed == stepper.backend.used_cells == 300 + 4 * 10
    assert [stepper.finished[each].tokens for each in ids] == [alone(prompt, 1) for prompt in prompts]


def test_other_roots_share_nothing():
    stepper = Stepper()
    stepper.run(RULES)
    assert stepper.run(RULES, root=b"\1" * 32).tally.cached == 0


def test_a_request_without_a_root_reads_and_leaves_nothing():
    stepper = Stepper()
    stepper.run(RULES, root=None)
    assert stepper.backend.used_cells == 0
    stepper.run(RULES)
    assert stepper.run(RULES, root=None).tally.cached == 0


@pytest.mark.parametrize("rewinds", [True, False])
def test_prefill_finished_before_a_cancellation_is_kept(rewinds):
    stepper = Stepper(rewinds=rewinds)
    abandoned = stepper.submit(RULES)
    stepper.step()
    done = stepper.computed
    stepper.engine.cancel(abandoned)
    assert 0 < done < len(RULES)
    assert stepper.run(RULES).tally.cached == done
    assert stepper.finished[abandoned].reason.name == "cancelled"


@pytest.mark.parametrize("rewinds", [True, False])
def test_a_flood_of_one_off_prompts_leaves_a_reused_prefix_resident(rewinds):
    stepper = Stepper(rewinds=rewinds)
    for own in range(3):
        stepper.run([*RULES, 200 + own, 1])
    for own in range(60):
        stepper.run([100 + own] * 90)
    assert stepper.run([*RULES, 250, 1]).tally.cached == len(RULES)


def test_prefixes_that_were_once_hot_give_way_to_new_ones():
    stepper = Stepper(cells=1000)
    for old in range(10):
        stepper.run([old] * 95, 1)
        stepper.run([old] * 95, 1)
    for new in (20, 21, 22):
        stepper.run([new] * 95, 1)
    assert [stepper.run([new] * 95, 1).tally.cached for new in (20, 21, 22)] == [94] * 3


def test_a_recurrent_model_learns_where_prompts_part():
    stepper = Stepper(rewinds=False)
    prompts = [[*RULES, *[own] * 20] for own in range(4)]
    results = [stepper.run(prompt) for prompt in prompts]
    assert [result.tally.cached for result in results] == [0, 0, 300, 300]
    assert [result.tokens for result in results] == [alone(prompt) for prompt in prompts]


def test_a_recurrent_model_keeps_its_state_where_it_is_asked_to():
    stepper = Stepper(rewinds=False)
    stepper.run([*RULES, 1, 1], checkpoints=[123])
    assert stepper.run([*RULES, 2, 2]).tally.cached == 123
