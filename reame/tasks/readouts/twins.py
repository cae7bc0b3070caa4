"""Finds examples that are nearly copies of each other, such as a message and its forwarded form.

Validation holds twins out together and counts them once. Otherwise each would vouch for the other, and the
task would seem far more right than it is.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reame.decide.checking.document import plain
from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.equality import same_value
from reame.tasks.readouts.examples import Example
from reame.tasks.readouts.spans.words import WORD

# The shares of their words that twins have in common. Rare words count most, so a shared form makes no twins.
_OF_SHORTER, _OF_LONGER = 0.8, 0.4
_KEYS, _HOLDERS = 3, 20  # A text is compared only with some that have its rarest words.
_LARGEST = 2000  # Holding a family out takes the cube of its size.


@dataclass(frozen=True)
class Twins:
    families: Array
    """Each example's, numbered in the order of their first members."""

    @staticmethod
    def of(examples: Sequence[Example]) -> "Twins":
        words = [set(filter(str.isalnum, WORD.findall(plain(each.text)))) for each in examples]
        counts = Counter(word for each in words for word in each)
        rarity = {word: math.log((len(words) + 1) / count) for word, count in counts.items()}
        weights = [math.fsum(map(rarity.__getitem__, each)) for each in words]

        def are_twins(one: int, other: int) -> bool:
            shared = math.fsum(map(rarity.__getitem__, words[one] & words[other]))
            shorter, longer = sorted((weights[one], weights[other]))
            if shared < max(_OF_SHORTER * shorter, _OF_LONGER * longer):
                return False
            values, others = examples[one].values, examples[other].values
            return all(same_value(values[name], others[name]) for name in values.keys() & others.keys())

        firsts, sizes = list(range(len(words))), Counter[int]()
        holders: dict[str, list[int]] = defaultdict(list)
        for index, own in enumerate(words):
            keys = sorted((counts[word], word) for word in own if counts[word] > 1)[:_KEYS]
            candidates = dict.fromkeys(first for _, key in keys for first in holders[key][-_HOLDERS:])
            twins = (first for first in candidates if sizes[first] < _LARGEST and are_twins(index, first))
            firsts[index] = first = next(twins, index)
            sizes[first] += 1
            for word in own if first == index else ():
                holders[word].append(index)
        return Twins(np.unique(firsts, return_inverse=True)[1])

    def among(self, examples: Array) -> "Twins":
        return Twins(self.families[examples])

    @property
    def is_first(self) -> Array:
        is_first = np.zeros(len(self.families), bool)
        is_first[np.unique(self.families, return_index=True)[1]] = True
        return is_first

    @property
    def groups(self) -> list[Array]:
        """The members of each family that has several."""
        order = np.argsort(self.families, kind="stable")
        families = np.split(order, np.diff(self.families[order]).nonzero()[0] + 1)
        return [members for members in families if len(members) > 1]
