"""Kernel ridge regression, which gives its answer to each example as if that one had been left out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from reame.tasks.readouts.arrays import Array

_JITTER = 0.01  # Texts that are nearly the same would make the landmarks' kernel singular.


@dataclass(frozen=True)
class Ridge:
    coefficients: Array
    """[landmarks, targets]"""
    left_out: Array
    """[rows, targets]"""


def ridge(kernel: Array, landmarks: Array, targets: Array, weights: Array, penalty: float) -> Ridge:
    """`kernel` compares every row with those that are `landmarks`, which are in order.

    With fewer landmarks than rows this is Nyström's method, whose cost grows in step with the rows.
    """
    if len(landmarks) == len(kernel):
        root = _inverse_root(kernel + np.diag(penalty / weights))
        coefficients = root.T @ (root @ targets)
        return Ridge(coefficients, targets - coefficients / np.square(root).sum(axis=0)[:, None])

    identity = np.eye(len(landmarks), dtype=np.float32)
    basis = _inverse_root(kernel[landmarks] + _JITTER * identity)
    stress = np.sqrt(weights)[:, None]
    features = (kernel @ basis.T) * stress
    root = _inverse_root(features.T @ features + penalty * identity)
    features = features @ root.T
    solution = features.T @ (targets * stress)
    leverage = np.minimum(np.square(features).sum(axis=1, keepdims=True), 0.999)
    left_out = targets - (targets - features @ solution / stress) / (1 - leverage)
    return Ridge(basis.T @ (root.T @ solution), left_out)


def _inverse_root(matrix: Array) -> Array:
    """R such that R.T @ R is the inverse."""
    lower = linalg.cholesky(matrix, lower=True, check_finite=False)
    invert: Any = linalg.get_lapack_funcs("trtri", [lower])
    root: Array = invert(lower, lower=True)[0]
    return root
