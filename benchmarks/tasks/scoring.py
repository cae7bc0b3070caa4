"""Compares answers with the truth. It shares no code with what it measures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

Values = Mapping[str, Any]


def items(value: Any) -> set[str]:
    """Exact, but for case, spaces and punctuation."""
    listed = value if isinstance(value, list) else [value]
    return {"".join(filter(str.isalnum, str(item).casefold())) for item in listed if item is not None} - {""}


def rights(answers: Sequence[Values], truths: Sequence[Values]) -> list[bool]:
    """For each field of each row."""
    pairs = zip(answers, truths, strict=True)
    return [items(answer.get(name)) == items(truth[name]) for answer, truth in pairs for name in truth]


def accuracy(answers: Sequence[Values], truths: Sequence[Values]) -> float:
    return mean(rights(answers, truths))


def f1(answers: Sequence[Values], truths: Sequence[Values]) -> float:
    """The mean of the fields' F1, as the authors of the slot data sets give it."""
    hits, counts = Counter[str](), Counter[str]()
    for answer, truth in zip(answers, truths, strict=True):
        for name in truth:
            found, wanted = items(answer.get(name)), items(truth[name])
            hits[name] += 2 * len(found & wanted)
            counts[name] += len(found) + len(wanted)
    return mean(hits[name] / count for name, count in counts.items() if count)


def absent_filled(answers: Sequence[Values], truths: Sequence[Values]) -> float | None:
    pairs = zip(answers, truths, strict=True)
    filled = [
        bool(items(answer.get(name))) for answer, truth in pairs for name in truth if truth[name] is None
    ]
    return mean(filled) if filled else None
