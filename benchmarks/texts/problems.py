"""Word problems of two steps, with whole answers."""

import random

_THINGS = ("crates", "tickets", "bolts", "apples", "stamps", "books", "bricks", "candles", "tiles", "letters")
_HOW = "Work it out briefly, and end with the number."
_PLACES = ("shop", "depot", "school", "farm", "workshop", "museum", "bakery", "library")


def problem(rng: random.Random) -> tuple[str, int]:
    things, place = rng.choice(_THINGS), rng.choice(_PLACES)
    large, count, size = rng.randint(40, 95), rng.randint(2, 6), rng.randint(3, 6)
    story, answer = rng.choice(
        [
            (
                f"has {large} {things}. It gives away {count * size} and then gets {size} more",
                large - count * size + size,
            ),
            (
                f"has {count} boxes with {size} {things} in each, and {large} loose {things}",
                count * size + large,
            ),
            (f"has {large} {things}. It sells {size} a day for {count} days", large - count * size),
            (
                f"has {count * size * 2} {things}. It sells half of them and then buys {large}",
                count * size + large,
            ),
        ]
    )
    return (
        f"A {place} {story}. How many {things} does it have in the end? {_HOW}",
        answer,
    )
