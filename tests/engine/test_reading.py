"""Requests for hidden states. The scripted backend throws where a slot that lacks layers is misused."""

import numpy as np
import pytest

from reame import _native
from tests.support.stepping import ROOT, Stepper, alone

PREFIX = list(range(100, 120))


def row(seed, length=6):
    return np.random.default_rng(seed).integers(0, 100, length).tolist()


def submit(stepper, tokens, *, prefix=PREFIX, layers=(2,), group=1, **request):
    prompt = [*prefix, *tokens]
    reading = _native.Reading(
        prefix=len(prefix), token_layers=layers, pooled_layers=layers, averaged=(len(prefix), len(prompt))
    )
    return stepper.submit(prompt, 0, reading=reading, group=group, **request)


def states_of(stepper, request_id):
    finished = stepper.finished[request_id]
    assert (finished.error, finished.reason.name) == ("", "length")
    states = finished.states
    return np.concatenate([states.tokens, states.mean, states.first, states.last]).tobytes()


def read_alone(tokens, *, script=None, **request):
    stepper = Stepper(**script or {})
    request_id = submit(stepper, tokens, root=None, **request)
    stepper.drain()
    return states_of(stepper, request_id)


def test_pooled_states_are_the_mean_and_the_ends_of_unit_states():
    stepper = Stepper()
    reading = _native.Reading(prefix=2, token_layers=[3, 1], pooled_layers=[1], averaged=(3, 7))

    states = stepper.run(row(0, 9), 0, reading=reading).states

    tokens = states.tokens.reshape(7, 2, -1)
    np.testing.assert_allclose(np.linalg.norm(tokens, axis=2), 1, rtol=1e-6)
    np.testing.assert_allclose(states.mean, tokens[1:5, 1].mean(axis=0), atol=1e-7)
    assert np.array_equal([states.first, states.last], tokens[[0, -1], 1])
    assert stepper.backend.depths == [3]


def test_short_rows_share_a_pass_beyond_parallel_and_compute_their_prefix_once():
    stepper = Stepper(parallel=1)
    ids = [submit(stepper, row(seed)) for seed in range(10)]

    stepper.drain()

    assert stepper.backend.passes == [len(PREFIX), 60]
    assert [states_of(stepper, each) for each in ids] == [read_alone(row(seed)) for seed in range(10)]
    assert stepper.backend.used_cells == len(PREFIX)


def test_an_answer_reuses_the_prefix_of_a_row_and_nothing_more(rewinds):
    stepper = Stepper(rewinds=rewinds)
    submit(stepper, row(0, 200))
    stepper.step(2)
    prompt = [*PREFIX, *row(0, 200)]

    finished = stepper.run(prompt)

    assert finished.tally.cached == len(PREFIX)
    assert finished.tokens == alone(prompt)


def test_a_row_reuses_the_prefix_of_an_answer(rewinds):
    stepper = Stepper(rewinds=rewinds)
    stepper.run([*PREFIX, *row(0)], checkpoints=[len(PREFIX)])

    request_id = submit(stepper, row(0))
    stepper.drain()

    tally = stepper.finished[request_id].tally
    assert (tally.cached, tally.computed) == (len(PREFIX), 6)
    assert states_of(stepper, request_id) == read_alone(row(0))


def test_rows_at_different_depths_and_answers_run_side_by_side(rewinds):
    stepper = Stepper(rewinds=rewinds)
    answer = stepper.submit(row(9, 30), 20)
    low, high = submit(stepper, row(0, 150), layers=(1,)), submit(stepper, row(1, 40), layers=(4,), group=2)

    stepper.drain()

    assert stepper.finished[answer].tokens == alone(row(9, 30), 20)
    assert states_of(stepper, low) == read_alone(row(0, 150), layers=(1,))
    assert states_of(stepper, high) == read_alone(row(1, 40), layers=(4,))
    assert set(stepper.backend.depths) == {1, 4}


def test_the_controller_learns_nothing_from_a_pass_that_reads():
    stepper, fresh = Stepper(), Stepper()
    for seed in range(20):
        submit(stepper, row(seed, 1 + seed % 4), prefix=[])
        stepper.drain()
    fresh.run(row(0, 100), 0)

    assert stepper.engine.experience() == fresh.engine.experience()


@pytest.mark.parametrize("tier", ["flex", "default"])
def test_a_long_queue_of_rows_does_not_hold_up_an_answer(tier):
    stepper = Stepper(parallel=1)
    ids = [submit(stepper, row(seed, 40), tier=_native.Tier[tier]) for seed in range(40)]
    stepper.step(3)

    answer = stepper.submit(row(99), 4)
    stepper.step(4)

    assert stepper.finished[answer].tokens == alone(row(99), 4)
    assert len(stepper.finished) < 15
    stepper.drain()
    assert states_of(stepper, ids[5]) == read_alone(row(5, 40))


def test_a_flood_of_tiny_rows_neither_preempts_nor_shuts_out_another_tenant():
    stepper = Stepper(parallel=4)
    for seed in range(3):
        stepper.submit(row(seed), 100, tenant="talker")
    stepper.step(2)
    for seed in range(300):
        submit(stepper, row(seed, 2), prefix=[], tenant="reader")
    stepper.step()

    answer = stepper.submit(row(9), 2, tenant="talker")
    stepper.step(2)

    assert answer in stepper.finished
    assert 10 < len(stepper.finished) < 100
    assert stepper.engine.load().preemptions == 0


def test_rows_in_the_background_make_way_for_others_while_they_sit_out():
    stepper = Stepper()
    for seed in range(30):
        submit(stepper, row(seed, 70), prefix=[], group=0, tier=_native.Tier.flex)
    stepper.step()
    stepper.submit(row(0), 100)
    stepper.step()

    request_id = submit(stepper, row(1), prefix=[])
    stepper.step()

    assert states_of(stepper, request_id) == read_alone(row(1), prefix=[])


def test_a_preempted_row_has_the_same_states(rewinds):
    stepper = Stepper(cells=256, rewinds=rewinds)
    request_id = submit(stepper, row(0, 200), tier=_native.Tier.flex)
    stepper.step(2)

    stepper.run(row(1, 150))

    assert stepper.engine.load().preemptions == 1
    assert states_of(stepper, request_id) == read_alone(row(0, 200))


def test_a_cancelled_row_leaves_only_its_prefix():
    stepper = Stepper()
    request_id = submit(stepper, row(0, 500))
    stepper.step(2)

    stepper.engine.cancel(request_id)
    stepper.drain()

    assert stepper.finished[request_id].reason.name == "cancelled"
    assert stepper.computed < 200
    assert stepper.backend.used_cells == len(PREFIX)


def test_a_pass_that_fails_to_read_spares_the_answers():
    stepper = Stepper()
    answer = stepper.submit(row(1), 8)
    stepper.step()
    request_id = submit(stepper, row(0), prefix=[])

    stepper.backend.fail_next_pass()
    stepper.drain()

    assert "as scripted" in stepper.finished[request_id].error
    assert stepper.finished[answer].tokens == alone(row(1), 8)


def test_an_encoder_gets_each_row_whole():
    script = {"causal": False}
    stepper = Stepper(**script)
    rows = [row(seed, length) for seed, length in enumerate([128, 1, 30, 30, 100, 1, 7])]
    ids = [submit(stepper, each, prefix=[], root=None, group=0) for each in rows]

    stepper.drain()

    assert len(stepper.backend.passes) < len(rows)
    assert [states_of(stepper, each) for each in ids] == [
        read_alone(each, prefix=[], script=script) for each in rows
    ]
    with pytest.raises(ValueError, match="can only read"):
        stepper.submit(row(0))


@pytest.mark.parametrize(
    "wrong",
    [
        {"token_layers": []},
        {"token_layers": [0]},
        {"pooled_layers": [5]},
        {"prefix": 6},
        {"averaged": (0, 7)},
    ],
)
def test_states_that_do_not_exist_are_refused(wrong):
    reading = {"prefix": 0, "token_layers": [1], "pooled_layers": [], "averaged": (6, 6)} | wrong

    with pytest.raises(ValueError, match="states that do not exist"):
        Stepper().submit(row(0), 0, root=ROOT, reading=_native.Reading(**reading))
