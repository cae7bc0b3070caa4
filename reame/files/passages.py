"""Cuts a text that is too long down to the passages that bear on a question."""

import math
import re
from collections import Counter

LEAST_CHARACTERS = 100
"""Fewer would say nothing of a document."""
_GAP = "\n[...]\n"
_PASSAGE_CHARACTERS = 600
# A word by its first letters, which its inflections share, or one character of a script without spaces.
_TERM = re.compile(r"([\u3040-\u9fff]|[^\W_\u3040-\u9fff]{1,5})[^\W_\u3040-\u9fff]*")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SATURATION = 1.2  # BM25's usual k1. Passages are of one length, so it needs no b.


def most_relevant(text: str, question: str, characters: int) -> str:
    """At most so many characters, in the text's own order.

    The passages that best match the question come first, then the opening and the end, which say what a
    document is and what it comes to, and then the others from the start.
    """
    passages = _split(text, max(min(_PASSAGE_CHARACTERS, characters // 5), 20))
    scores = _scores(passages, set(_terms(question)))
    ranked = sorted(range(len(passages)), key=lambda index: -scores[index])
    kept, room = set(), characters
    for index in dict.fromkeys([*ranked[:2], 0, len(passages) - 1, *ranked]):
        if (cost := len(passages[index]) + len(_GAP)) <= room:
            kept.add(index)
            room -= cost
    return "".join(
        _GAP * (index > 0 and index - 1 not in kept) + passages[index] for index in sorted(kept)
    ).strip()


def described(excerpt: str, text: str) -> str:
    return f"the most relevant passages, {max(len(excerpt) / len(text), 0.01):.0%} of the text"


def _split(text: str, size: int) -> list[str]:
    """At the end of a line, of a sentence or of a word, whichever the second half of a passage has."""
    passages, start = [], 0
    while start < len(text):
        end = start + size
        if end < len(text):
            breaks = (text.rfind(mark, start + size // 2, end) + 1 for mark in ("\n", ". ", "。", " "))
            end = next(filter(None, breaks), end)
        passages.append(text[start:end])
        start = end
    return passages


def _terms(text: str) -> list[str]:
    return _TERM.findall(_CAMEL_CASE.sub(" ", text).casefold())


def _scores(passages: list[str], asked: set[str]) -> list[float]:
    counts = [Counter(term for term in _terms(passage) if term in asked) for passage in passages]
    holders = Counter(term for each in counts for term in each)
    rarity = {term: math.log(1 + (len(passages) - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    return [sum(rarity[term] * n / (n + _SATURATION) for term, n in each.items()) for each in counts]
