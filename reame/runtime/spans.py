"""Where each token lies in its text, which llama.cpp's tokenizers do not tell."""

import string
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

# How many characters a piece may be looked for ahead, so that time stays linear where nothing matches.
_REACH = 4096


def character_spans(text: str, pieces: Sequence[bytes]) -> NDArray[np.int32]:
    """The start and end of each piece. Pieces of one character all span it."""
    data = text.encode()
    spelt = b"".join(pieces)
    if spelt not in (data, b" " + data):
        return _aligned(text, pieces)
    cuts = np.cumsum([0, *map(len, pieces)]) - (len(spelt) - len(data))
    starts_of_characters = np.flatnonzero(np.frombuffer(data, np.uint8) & 0xC0 != 0x80)
    starts = np.searchsorted(starts_of_characters, np.maximum(cuts[:-1], 0), "right") - 1
    ends = np.searchsorted(starts_of_characters, cuts[1:], "left")
    return np.stack([starts.clip(0), ends], axis=1).astype(np.int32)


def _aligned(text: str, pieces: Sequence[bytes]) -> NDArray[np.int32]:
    """For tokenizers that change the text: they may drop case, accents and spaces, or not know a word."""
    origins = [index for index, character in enumerate(text) for _ in _fold(character)] + [len(text)]
    folded = "".join(map(_fold, text))

    def splits_word(at: int) -> bool:
        return origins[at] - origins[at - 1] <= 1 and not any(map(_stands_alone, folded[at - 1 : at + 1]))

    def span(start: int, end: int) -> tuple[int, int]:
        if start == end:
            return origins[start], origins[start]
        stop = origins[end - 1] + 1
        while stop < origins[end] and unicodedata.category(text[stop]) == "Mn":
            stop += 1
        return origins[start], stop

    spans: list[tuple[int, int]] = []
    at, lost = 0, 0
    for piece in pieces:
        spelt = piece.decode(errors="ignore")
        letters = "".join(map(_fold, spelt))
        if not letters and not lost and spelt:
            spans.append(span(at, at))
            continue
        found = folded.find(letters, at, at + _REACH + len(letters)) if letters else -1
        while found > at and spelt.startswith(" ") and splits_word(found):
            found = folded.find(letters, found + 1, at + _REACH + len(letters))
        if found < 0 or (found > at and not lost):
            lost += 1  # Such tokens share whatever lies before the next one that is found.
            continue
        spans += [span(at, found)] * lost
        at, lost = found + len(letters), 0
        spans.append(span(found, at))
    spans += [span(at, len(folded))] * lost
    return np.array(spans, np.int32).reshape(-1, 2)


@lru_cache(maxsize=1 << 14)
def _fold(character: str) -> str:
    """What is left of a character under any tokenizer's normalisation."""
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(part for part in parts if not _is_dropped(part))


def _is_dropped(character: str) -> bool:
    category = unicodedata.category(character)
    return category in ("Mn", "Cc", "Cf") or category[0] == "Z" or character in "\ufffd\u2581"


def _stands_alone(character: str) -> bool:
    """Whether WordPiece makes it a word by itself."""
    is_ideograph = unicodedata.name(character, "").startswith("CJK")
    return is_ideograph or character in string.punctuation or unicodedata.category(character)[0] == "P"
