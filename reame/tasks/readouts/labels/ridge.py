"""Kernel ridge regression, which gives its answer to each example as if that one had been left out."""

from collections.abc import Sequence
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


def ridge(
    kernel: Array, landmarks: Array, targets: Array, weights: Array, penalty: float, groups: Sequence[Array]
) -> Ridge:
    """`kernel` compares every row with those that are `landmarks`, which are in order. The rows of a group
    are left out together.

    With fewer landmarks than rows this is Nyström's method, whose cost grows in step with the rows.
    """
    if len(landmarks) == len(kernel):
        root = _inverse_root(kernel + np.diag(penalty / weights))
        coefficients = root.T @ (root @ targets)
        misses = coefficients / np.square(root).sum(axis=0)[:, None]
        for rows in groups:
            misses[rows] = np.linalg.solve(root[:, rows].T @ root[:, rows], coefficients[rows])
        return Ridge(coefficients, targets - misses)

    identity = np.eye(len(landmarks), dtype=np.float32)
    basis = _inverse_root(kernel[landmarks] + _JITTER * identity)
    stress = np.sqrt(weights)[:, None]
    features = (kernel @ basis.T) * stress
    root = _inverse_root(features.T @ features + penalty * identity)
    features = features @ root.T
    solution = features.T @ (targets * stress)
    leverage = np.minimum(np.square(features).sum(axis=1, keepdims=True), 0.999)
    residuals = targets * stress - features @ solution
    misses = residuals / (1 - leverage)
    for rows in groups:
        misses[rows] = np.linalg.solve(np.eye(len(rows)) - features[rows] @ features[rows].T, residuals[rows])
    return Ridge(basis.T @ (root.T @ solution), targets - misses / stress)


def _inverse_root(matrix: Array) -> Array:
    """R such that R.T @ R is the inverse."""
    lower = linalg.cholesky(matrix, lower=True, check_finite=False)
    invert: Any = linalg.get_lapack_funcs("trtri", [lower])
    root: Array = invert(lower, lower=True)[0]
    return root
