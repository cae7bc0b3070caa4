"""Answers with the labels of the examples that a text is like."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from reame import _native
from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.examples import Field, Kind
from reame.tasks.readouts.states import native_product
from reame.tasks.readouts.tfidf import TfIdf
from reame.tasks.readouts.validation import Draft, Validation

_SHARPNESS = 1.5


@dataclass(frozen=True)
class Settings:
    penalty: float = 0.1
    tfidf: float = 0
    """The weight of shared runs of characters, beside that of the states."""

    def kernel(self, likeness: Array, overlap: Array | None) -> Array:
        kernel: Array = np.exp(np.float32(_SHARPNESS) * (likeness - 1))
        return kernel + np.float32(self.tfidf) * overlap if self.tfidf and overlap is not None else kernel


@dataclass(frozen=True)
class Overlap:
    """Compares a text with the examples by the runs of characters that they share."""

    tfidf: TfIdf
    weights: Array
    columns: Array
    starts: Array
    count: int

    @staticmethod
    def of(texts: Sequence[str]) -> "Overlap":
        tfidf = TfIdf.of(texts)
        by_term = tfidf(texts).T.tocsr()
        return Overlap(tfidf, by_term.data, by_term.indices, by_term.indptr, len(texts))

    def __call__(self, texts: Sequence[str]) -> Array:
        overlap: Array = (self.tfidf(texts) @ self._by_term).toarray()
        return overlap

    @cached_property
    def _by_term(self) -> sparse.csr_array:
        shape = len(self.tfidf.terms), self.count
        return sparse.csr_array((self.weights, self.columns, self.starts), shape=shape)


@dataclass(frozen=True)
class Scale:
    """Turns scores into probabilities."""

    field: Field
    slope: float
    shift: float
    has_example: Array

    def probabilities(self, scores: Array) -> Array:
        logits = self.slope * scores.astype(np.float64) + self.shift
        found: Array = softmax(logits, axis=1) if self.field.kind is Kind.LABEL else expit(logits)
        return found

    def chosen(self, probabilities: Array) -> Array:
        if self.field.kind is Kind.TAGS:
            return probabilities > 0.5
        chosen: Array = probabilities.argmax(axis=1)[:, None] == np.arange(len(self.field.labels))
        return chosen

    def drafts(self, probabilities: Array) -> list[Draft]:
        chosen = self.chosen(probabilities)
        if self.field.kind is Kind.LABEL:
            chances = probabilities.max(axis=1)
        else:
            chances = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
        are_new = np.count_nonzero(chosen & ~self.has_example, axis=1)
        return [
            Draft([self.field.labels[index] for index in row.nonzero()[0]], chance, None, not is_new)
            for row, chance, is_new in zip(chosen, chances.tolist(), are_new, strict=True)
        ]


@dataclass(frozen=True)
class LabelHead:
    settings: Settings
    coefficients: Array
    """[the neighbours' directions, labels]"""
    scale: Scale
    validation: Validation

    def drafts(self, likeness: Array, overlap: Array | None) -> list[Draft]:
        scores = self._product.apply(self.settings.kernel(likeness, overlap))
        return self.scale.drafts(self.scale.probabilities(scores))

    @cached_property
    def _product(self) -> _native.Readout:
        return native_product(self.coefficients)
