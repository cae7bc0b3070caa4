"""A text as words. Copied values begin and end with a word, whatever the model's tokens are."""

import re
from collections import Counter
from functools import cached_property

from reame.decide.checking.document import plain

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, and Korean joins particles to its nouns.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = re.compile(rf"\d+(?:[.,]\d+)*|(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f])+|\n|\S")
_DIGIT = re.compile(r"\d")


class Words:
    """A number, a run of letters, a line's end and any other sign are one word each."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spans = [word.span() for word in WORD.finditer(text)]

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def plain(self) -> list[str]:
        return [plain(self.text[start:end]) for start, end in self.spans]

    def span(self, first: int, last: int) -> tuple[int, int]:
        return self.spans[first][0], self.spans[last][1]

    def between(self, first: int, last: int) -> str:
        return self.text[slice(*self.span(first, last))]

    def traits(self) -> list[tuple[str, str, str]]:
        """For each word: itself, its shape, and how often the text has it. A total tends to be repeated."""
        counts = Counter(self.plain)
        return [
            (f"word {word}", f"shape {_shape(self.text[start:end])}", f"times {min(counts[word], 4)}")
            for word, (start, end) in zip(self.plain, self.spans, strict=True)
        ]


def _shape(word: str) -> str:
    if word.isalpha():
        return "AA" if word.isupper() else "Aa" if word.istitle() else "aa"
    return _DIGIT.sub("0", word)[-7:]
