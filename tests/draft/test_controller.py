from reame._native import Controller

FADING = [0.8**n for n in range(1, 13)]


def trained(cost):
    controller = Controller(32)
    for _ in range(150):
        for width in (1, 2, 4, 3, 8, 6, 12):
            controller.observe(width, cost(width))
    return controller


def test_drafts_are_long_where_width_is_free_and_absent_where_it_is_not():
    assert trained(lambda width: 0.05).trim([FADING], 31)[0] >= 8
    assert trained(lambda width: 0.05 * width).trim([FADING], 31) == [0]


def test_the_room_goes_to_the_likeliest_tokens_of_any_sequence():
    assert Controller(32).trim([[0.9, 0.1], [0.99, 0.98, 0.97]], 3) == [0, 3]
    assert Controller(32).trim([[0.9, 0.01], [0.99, 0.98, 0.97]], 30) == [1, 3]


def test_a_long_shot_is_not_drafted():
    assert Controller(32).trim([[0.03]], 30) == [0]
