"""From the scores of a text's words to a field's value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.equality import value_key
from reame.tasks.readouts.examples import Field
from reame.tasks.readouts.spans.lessons import Lesson
from reame.tasks.readouts.spans.locating import Place
from reame.tasks.readouts.spans.network import Scores
from reame.tasks.readouts.spans.outline import Outline
from reame.tasks.readouts.spans.spelling import Spelling, best_spellings
from reame.tasks.readouts.spans.words import Words
from reame.tasks.readouts.validation import Draft

_CANDIDATES = 24
_MISFIT = 1e-4  # Runs that all fit the outline worse than this lose their chance.
_NEGLIGIBLE = 10  # Runs that score this much below the best are not looked at.
_SPELLED_LESSONS = 200


@dataclass(frozen=True)
class Copier:
    field: Field
    spellings: tuple[Spelling, ...]
    corrections: Mapping[str, str]
    """What people wrote where a text had a few letters wrong, by the key of what it had."""
    outline: Outline
    was_blank: bool

    @staticmethod
    def untaught(field: Field, index: int, lessons: Sequence[Lesson]) -> "Copier":
        """It takes only its spellings from the lessons, in which the field has this index."""
        pairs = [pair for lesson in lessons for pair in lesson.pairs(index, exact=True)]
        spellings = best_spellings(field, pairs[:: len(pairs) // _SPELLED_LESSONS + 1])
        return Copier(field, spellings, {}, Outline(), was_blank=False)

    def taught(self, index: int, lessons: Sequence[Lesson]) -> "Copier":
        given = [lesson for lesson in lessons if lesson.weights[index]]
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        copies = []
        for lesson, exact in product(given, (True, False)):
            for copied, value in lesson.pairs(index, exact):
                copies.append(copied)
                if self.field.name not in lesson.example.by_teacher:
                    votes[value_key(copied)]["" if exact else value] += 1
        corrections = {**self.corrections, **{key: each.most_common(1)[0][0] for key, each in votes.items()}}
        return replace(
            self,
            corrections={key: value for key, value in corrections.items() if value},
            outline=self.outline.adding(copies),
            was_blank=self.was_blank or any(not lesson.found[index] for lesson in given),
        )

    def draft(self, words: Words, scores: Scores, head: int) -> Draft:
        opens, closes = scores.opens[0, :, head], scores.closes[0, :, head]
        absent = float(scores.absent[0, head])
        if not self.outline.count:
            return Draft([], 0.5, has_precedent=False)
        if self.field.is_plural:
            return self._list(words, _runs(opens, closes, absent), absent)
        whole = np.logaddexp.reduce(np.logaddexp.accumulate(opens) + closes, initial=absent)
        return self._value(words, _runs(opens, closes, np.inf)[:_CANDIDATES], absent, whole)

    def _value(self, words: Words, runs: Sequence[tuple[float, Place]], absent: float, whole: float) -> Draft:
        """A value's chance is that of all the runs that spell it. The outline moves chance among the runs."""
        chances = np.exp([score - whole for score, _ in runs])
        fitting = chances * [self.outline.fit(words.between(*place)) for _, place in runs]
        chances = fitting * chances.sum() / (fitting.sum() + _MISFIT * chances.sum() + 1e-300)
        drafts: dict[str, Draft] = {}
        for chance, (_, place) in zip(chances / len(self.spellings), runs, strict=True):
            for value in self._values(words.between(*place)):
                draft = drafts.get(key := value_key(value), Draft([value], 0, words.span(*place)))
                drafts[key] = replace(draft, chance=draft.chance + chance)
        blank = Draft([], float(np.exp(absent - whole)), has_precedent=self.was_blank)
        # Where every example has a value, the best run is worth showing, however low its chance.
        rivals = [*drafts.values(), *[blank] * (self.was_blank or not drafts)]
        best = max(rivals, key=lambda draft: draft.chance)
        return replace(best, chance=min(float(best.chance), 1))

    def _list(self, words: Words, runs: Iterable[tuple[float, Place]], absent: float) -> Draft:
        """Its chance is that of every run being on the right side of the threshold."""
        taken: dict[Place, Any] = {}
        is_taken, keys, chance = np.zeros(len(words), bool), set(), 1.0
        for score, (first, last) in runs:
            values = list(self._values(words.between(first, last)))
            if not values or value_key(values[0]) in keys:
                continue
            if (overlapped := is_taken[first : last + 1]).any():
                chance *= 1 - expit(score - absent) / 4
            else:
                chance *= expit(abs(score - absent)) / len(set(map(value_key, values)))
                if score > absent:
                    taken[first, last], overlapped[:] = values[0], True
                    keys.add(value_key(values[0]))
        places = sorted(taken)
        return Draft([taken[place] for place in places], float(chance), [words.span(*p) for p in places])

    def _values(self, copied: str) -> Iterator[Any]:
        corrected = self.corrections.get(value_key(copied)) if self.corrections else None
        values = (corrected or spelling.value(copied) for spelling in self.spellings)
        return (value for value in values if value is not None)


def _runs(opens: Array, closes: Array, threshold: float) -> list[tuple[float, Place]]:
    """The best run that ends at each word and the best that starts at each, if it is near the threshold."""
    rows = np.arange(len(opens))
    firsts = np.maximum.accumulate(np.where(opens == np.maximum.accumulate(opens), rows, 0))
    is_best = closes == np.maximum.accumulate(closes[::-1])[::-1]
    lasts = np.minimum.accumulate(np.where(is_best, rows, rows[-1])[::-1])[::-1]
    firsts, lasts = np.append(firsts, rows), np.append(rows, lasts)
    scores = opens[firsts] + closes[lasts]
    is_near = (scores >= min(scores.max(), threshold) - _NEGLIGIBLE) & (firsts > 0) & (lasts < rows[-1])
    found = zip(scores[is_near].tolist(), firsts[is_near].tolist(), lasts[is_near].tolist(), strict=True)
    runs = {(score, (first - 1, last - 1)) for score, first, last in found}
    return sorted(runs, key=lambda run: (-run[0], run[1]))
