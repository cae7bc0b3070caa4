"""A long report that hides eight facts, each among sentences that differ from it in a word and the value."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.texts import documents
from benchmarks.texts.phrases import choices

FACTS = 8

_STEMS = choices("Ash, Brad, Carl, Dun, Elm, Fern, Gar, Hal, Kings, Lang, Mar, Nor, Oak, Red, Stan, Thorn")
_ENDINGS = choices("ford, field, wood, worth, ton, ley")
_SITES = choices("depot, warehouse, workshop, garage, boathouse, substation")
_NUMBERS = choices("""door code, alarm code, telephone extension, licence number, account number,
    meter number, permit number, contract number""")
# The report's other numbers are years, or have three digits at most, so none can pass for one of these.
_VALUES = range(3000, 10_000)


@dataclass(frozen=True)
class Fact:
    question: str
    value: int
    distractors: tuple[int, ...]
    """The values of its look-alikes."""


@dataclass(frozen=True)
class Haystack:
    text: str
    facts: list[Fact]
    """In the order of the text: one in each eighth of its paragraphs."""


def haystack(rng: random.Random, length: int, measure: Callable[[str], int]) -> Haystack:
    """A text of about `length`, in the unit of `measure`. Facts and look-alikes take some 550 tokens."""
    values = iter(rng.sample(_VALUES, 4 * FACTS))
    facts, needles, decoys = [], [], []
    for stem, number in zip(rng.sample(_STEMS, FACTS), rng.sample(_NUMBERS, FACTS), strict=True):
        subjects = _look_alikes(rng, stem, number)
        numbers = [next(values) for _ in subjects]
        needle, *others = (f"The {s} is {n}." for s, n in zip(subjects, numbers, strict=True))
        facts.append(Fact(f"What is the {subjects[0]}?", numbers[0], tuple(numbers[1:])))
        needles.append(needle)
        decoys += others

    paragraphs, filler = decoys, _sections(rng)
    room = length - measure("\n\n".join(needles + decoys))
    while (room := room - measure("\n\n" + (section := next(filler)))) >= 0:
        paragraphs.append(section)
    rng.shuffle(paragraphs)

    text = []
    for index, needle in enumerate(needles):
        stretch = paragraphs[index * len(paragraphs) // FACTS : (index + 1) * len(paragraphs) // FACTS]
        stretch.insert(rng.randint(0, len(stretch)), needle)
        text += stretch
    return Haystack("\n\n".join(text), facts)


def _look_alikes(rng: random.Random, stem: str, number: str) -> list[str]:
    """What is asked for, then the same with a like name, another kind of site and another kind of number."""
    name, like_name = (stem + ending for ending in rng.sample(_ENDINGS, 2))
    site, other_site = rng.sample(_SITES, 2)
    other_number = rng.choice([each for each in _NUMBERS if each != number])
    return [
        f"{number} of the {name} {site}",
        f"{number} of the {like_name} {site}",
        f"{number} of the {name} {other_site}",
        f"{other_number} of the {name} {site}",
    ]


def _sections(rng: random.Random) -> Iterator[str]:
    while True:
        _title, *sections = documents.document(rng).text.split("\n\n")
        yield from sections
