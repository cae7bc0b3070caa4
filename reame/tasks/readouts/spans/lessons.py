"""Examples, laid out for fitting copied fields."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.equality import value_key
from reame.tasks.readouts.examples import Example, Field
from reame.tasks.readouts.spans.locating import Found, locate
from reame.tasks.readouts.spans.network import Rows
from reame.tasks.readouts.spans.words import Words
from reame.tasks.readouts.states import CLIP, Layout, Scaler, States

STEP = CLIP / 127
"""Scaled states are held in a byte each."""
_SCALING_ROWS = 5000
_MOST_TRAITS = 20_000


@dataclass(frozen=True)
class Lesson:
    index: int
    family: int
    """Twins share one, and so fall into the same fold."""
    example: Example
    words: Words
    rows: Rows
    found: list[list[tuple[Any, Found]]]
    """For each field, its values and where they are."""
    weights: Array
    """For each field. 0 if it was not given, or has a value that is not in the text."""
    places: Array
    """Rows of (field, value, first row, last row)."""

    @staticmethod
    def of(
        index: int, family: int, example: Example, fields: Sequence[Field], states: States, layout: Layout
    ) -> "Lesson":
        words = Words(example.text)
        given = [{value_key(v): v for v in field.items(example.values.get(field.name))} for field in fields]
        found = [[(value, locate(words, value)) for value in values.values()] for values in given]
        weights = [
            example.weight(field) * all(where.places for _, where in values)
            for field, values in zip(fields, found, strict=True)
        ]
        # A place counts once, even if two values of a list lead to it.
        places = {
            (field, first + 1, last + 1): value
            for field, values in enumerate(found)
            for value, (_, where) in enumerate(values)
            for first, last in where.places
        }
        table = [(field, value, first, last) for (field, first, last), value in places.items()]
        rows = Rows.of(words, states.offsets, layout.start(example.text))
        return Lesson(
            index, family, example, words, rows, found, np.array(weights), np.array(table, int).reshape(-1, 4)
        )

    def pairs(self, field: int, exact: bool) -> list[tuple[str, Any]]:
        """What the text says, and the value that was given for it."""
        return [
            (self.words.between(*where.places[0]), value)
            for value, where in self.found[field]
            if where.places and where.is_exact == exact
        ]


@dataclass(frozen=True)
class Inputs:
    """A lesson's rows as numbers."""

    lesson: Lesson
    states: Array
    traits: Array


@dataclass(frozen=True)
class Encoding:
    layer: int
    scaler: Scaler
    traits: dict[str, int]
    """Numbered from 1. All others are 0."""

    @staticmethod
    def of(lessons: Sequence[Lesson], states: Sequence[States], layout: Layout, layer: int) -> "Encoding":
        step = sum(len(lesson.rows.tokens) for lesson in lessons) // _SCALING_ROWS + 1
        at = layout.layers.index(layer)
        rows = [
            states[each.index].tokens[at][each.rows.tokens[1:][each.index % step :: step]] for each in lessons
        ]
        rows.append(states[lessons[0].index].tokens[at][-1:])
        counts = Counter(
            trait for each in lessons for trait in dict.fromkeys(t for r in each.rows.traits for t in r)
        )
        common = [trait for trait, count in counts.most_common(_MOST_TRAITS) if count > 1]
        return Encoding(layer, Scaler.of(np.vstack(rows, dtype=np.float32)), _numbered(common))

    def inputs(self, lesson: Lesson, states: Sequence[States], layout: Layout) -> Inputs:
        tokens = states[lesson.index].tokens[layout.layers.index(self.layer)][lesson.rows.tokens]
        scaled = np.rint(self.scaler(tokens.astype(np.float32)) / STEP).astype(np.int8)
        scaled[0] = 0
        return Inputs(lesson, scaled, self.numbers(lesson.rows))

    def numbers(self, rows: Rows) -> Array:
        return np.array([[self.traits.get(trait, 0) for trait in row] for row in rows.traits], np.int32)


def _numbered(traits: Sequence[str]) -> dict[str, int]:
    return {trait: number for number, trait in enumerate(traits, start=1)}
