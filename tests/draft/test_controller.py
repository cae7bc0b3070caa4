from reame._testing import Controller

FADING = [0.8**n for n in range(1, 13)]


def with_experts(width):
    return 0.015 + 0.28 * (1 - (1 - 8 / 64) ** width)  # 8 of 64 experts for each token.


def trained(cost):
    controller = Controller(32)
    for _ in range(150):
        for width in (1, 2, 4, 3, 8, 6, 12):
            controller.observe(width, cost(width))
    return controller


def test_drafts_are_long_where_width_is_free_and_absent_where_it_is_not():
    assert trained(lambda width: 0.05).trim([FADING], 31)[0] >= 8
    assert trained(lambda width: 0.05 * width).trim([FADING], 31) == [0]


def test_drafts_are_shorter_where_each_token_wakes_experts_of_its_own():
    [dense], [sparse] = (
        trained(cost).trim([FADING], 31) for cost in (lambda w: 0.045 + w / 200, with_experts)
    )
    assert 0 < 2 * sparse <= dense


def test_it_finds_out_that_drafts_do_not_pay_though_there_is_always_one():
    def late_drafts(cost):
        controller, lengths = Controller(32), []
        for _ in range(200):
            lengths += controller.trim([[0.4, 0.16, 0.06]], 31)
            controller.observe(1 + lengths[-1], cost(1 + lengths[-1]))
        return sum(map(bool, lengths[100:]))

    assert late_drafts(with_experts) < 10
    assert late_drafts(lambda width: 0.045 + width / 200) > 90


def test_the_room_goes_to_the_likeliest_tokens_of_any_sequence():
    assert Controller(32).trim([[0.9, 0.1], [0.99, 0.98, 0.97]], 3) == [0, 3]
    assert Controller(32).trim([[0.9, 0.01], [0.99, 0.98, 0.97]], 30) == [1, 3]


def test_a_long_shot_is_not_drafted():
    assert Controller(32).trim([[0.03]], 30) == [0]


def test_what_it_has_learned_survives_a_restart_and_garbage_does_not():
    experience = trained(lambda width: 0.05 * width).experience()
    assert Controller(32, True, experience).trim([FADING], 31) == [0]
    garbage = {name: [float("nan")] * len(row) for name, row in experience.items()}
    assert Controller(32, True, garbage).trim([FADING], 31) == Controller(32).trim([FADING], 31) != [0]


def test_each_depth_has_a_curve_of_its_own():
    controller = trained(lambda width: 0.05 * width)
    assert controller.trim([FADING], 31, depth=10) == [0]
    assert controller.trim([FADING], 31, depth=3000) != [0]


def test_it_fills_a_tile_that_is_paid_for_and_stops_at_its_edge():
    controller = Controller(32)
    for width in [1, 2, 3, 4, 5, 6, 8] * 300:
        controller.observe(width, 0.05 if width <= 4 else 0.1)
    assert controller.trim([FADING], 31) == [3]


def test_it_stops_drafting_on_an_overloaded_host_and_starts_again_by_its_own_probes():
    controller = Controller(32)

    def last_decisions(cost):
        decisions = []
        for _ in range(3000):
            [length] = controller.trim([[0.6, 0.4, 0.2]], 31)
            controller.observe(1 + length, cost(1 + length))
            decisions.append(length)
            if len(decisions) % 10 == 0:  # Some steps have nothing to draft.
                controller.observe(1, cost(1))
        return sum(decisions[-100:]) / 100

    assert last_decisions(lambda width: 0.2 * width) < 0.1
    assert last_decisions(lambda width: 0.05 + 0.002 * width) > 2
