"""TF-IDF over runs of characters, which needs no knowledge of the language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reame.decide.checking.document import plain
from reame.tasks.readouts.arrays import Array

_BITS = 22
_LONGEST_RUN = 5
_CHARACTERS = 2000  # These two bound the cost of comparing long texts.
_HEAVIEST = 400
_CANDIDATES = 1500
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SIGN = re.compile(r"([^\w\s])|_")


@dataclass(frozen=True)
class TfIdf:
    terms: Array
    """Hashes, in order."""
    rarity: Array

    @staticmethod
    def of(texts: Sequence[str]) -> "TfIdf":
        terms, counts = np.unique(_counts(texts)[1], return_counts=True)
        return TfIdf(terms, np.log((len(texts) + 1) / counts).astype(np.float32))

    def __call__(self, texts: Sequence[str]) -> sparse.csr_array:
        """A row of length 1, or less by the terms that are new, for each text."""
        rows, terms, counts = _counts(texts)
        columns = np.searchsorted(self.terms, terms).clip(max=len(self.terms) - 1)
        is_known = self.terms[columns] == terms
        weights = (1 + np.log(counts)) * np.where(is_known, self.rarity[columns], self.rarity.max())
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        order = np.lexsort((-weights * is_known, rows))
        kept = np.sort(order[np.arange(len(rows)) - np.searchsorted(rows, rows) < _HEAVIEST])
        kept = kept[is_known[kept]]
        entries = weights[kept].astype(np.float32), (rows[kept], columns[kept])
        return sparse.csr_array(entries, shape=(len(texts), len(self.terms)))


def most_varied(texts: Sequence[str], count: int = 30) -> list[int]:
    """The indices of texts that differ from each other, and between them resemble the most others."""
    distinct = np.array(
        sorted({plain(t): i for i, t in reversed(list(enumerate(texts))) if t.strip()}.values())
    )
    if len(distinct) <= count:
        return list(distinct.tolist())
    indices = np.sort(np.random.default_rng(0).permutation(distinct)[: max(_CANDIDATES, count)])
    sample = [texts[index] for index in indices]
    rows = TfIdf.of(sample)(sample)
    gains = (rows @ rows.T).toarray()
    chosen: list[int] = []
    for _ in range(count):
        totals = gains.sum(axis=1)
        totals[chosen] = -1
        chosen.append(int(totals.argmax()))
        gains = np.maximum(gains - gains[chosen[-1]], 0)
    return list(indices[chosen].tolist())


def _counts(texts: Sequence[str]) -> tuple[Array, Array, Array]:
    """For each distinct term of each text: the text's index, the term's hash, and how often it occurs."""
    spaced = [
        " ".join(["", *_SIGN.sub(r" \1 ", plain(text[:_CHARACTERS])).split(), "", ""]) for text in texts
    ]
    codes = np.frombuffer("".join(spaced).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(texts), dtype=np.int64), [len(text) for text in spaced])
    hashes, keys = codes * _MIXER, []
    for more in range(1, _LONGEST_RUN):
        hashes = (hashes[:-1] + codes[more:]) * _MIXER
        within = rows[:-more] == rows[more:]
        keys.append((rows[more:] << _BITS | (hashes >> np.uint64(64 - _BITS)).astype(np.int64))[within])
    found, counts = np.unique(np.concatenate(keys), return_counts=True)
    return found >> _BITS, (found & (1 << _BITS) - 1).astype(np.int32), counts
