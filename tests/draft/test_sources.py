import random

import pytest

from reame._native import ArchiveSource, LookupSource


def continuation(source, context, length):
    context = list(context)
    for _ in range(length):
        context.append(source.guess(context).token)
    return context[-length:]


def test_lookup_follows_the_longest_match_and_not_the_latest():
    assert continuation(LookupSource(), [1, 2, 3, 4, 5, 9, 3, 7, 1, 2, 3], 2) == [4, 5]


def test_lookup_has_no_guess_after_a_new_token():
    assert LookupSource().guess([1, 2, 3]) is None
    assert LookupSource().guess([]) is None


def test_lookup_finds_the_next_key_after_a_value_that_it_has_never_seen():
    comma, values = 0, iter(range(100, 200))

    def record(keys):
        return [token for key in keys for token in (key, *(next(values) for _ in range(5)), comma)]

    assert LookupSource().guess(record([1, 2, 3, 4, 5]) + record([1, 2])).token == 3


def test_the_archive_recites_what_it_has_seen_once():
    rng = random.Random(0)
    archive = ArchiveSource(100_000)
    texts = [[rng.randrange(2000) for _ in range(60)] for _ in range(100)]
    for number, text in enumerate(texts):
        archive.add([5000 + number], text)
    for number, text in enumerate(texts):
        assert continuation(archive, [5000 + number], 60) == text


def test_the_archive_tells_apart_contexts_that_differ_only_far_back():
    archive = ArchiveSource(1000)
    middle = list(range(10, 20))
    archive.add([1], [*middle, 101])
    archive.add([2], [*middle, 102])
    assert [archive.guess([first, *middle]).token for first in (1, 2)] == [101, 102]


def test_the_archive_prefers_the_frequent_and_reports_its_share():
    archive = ArchiveSource(1000)
    for token in (7, 7, 7, 8):
        archive.add([1], [token])
    guess = archive.guess([1])
    assert (guess.token, guess.support, guess.share) == (7, 4, 0.75)


def test_the_archive_forgets_the_oldest_text_past_its_budget():
    archive = ArchiveSource(100)
    for number in range(100):
        archive.add([number], [1000 + number])
    assert archive.guess([0]) is None
    assert archive.guess([90]).token == 1090


def test_the_archive_refuses_what_is_no_token():
    with pytest.raises(ValueError, match="negative"):
        ArchiveSource(100).add([1], [-1])
