"""The model's log probabilities for a run of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Logprobs:
    """A row for each token. The values are the model's own, before any temperature, penalty or constraint.

    Nothing predicts a prompt's first token, so its row holds NaN, and -1 for the top tokens.
    """

    tokens: NDArray[np.int32]
    values: NDArray[np.float32]
    top_tokens: NDArray[np.int32]
    """The likeliest tokens in that place, best first."""
    top_values: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.tokens)

    def narrowed(self, width: int) -> "Logprobs":
        """With only that many top tokens in each row."""
        return Logprobs(self.tokens, self.values, self.top_tokens[:, :width], self.top_values[:, :width])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Logprobs) and all(
            np.array_equal(ours, theirs, equal_nan=True)
            for ours, theirs in zip(_columns(self), _columns(other), strict=True)
        )


def from_lists(tokens: Sequence[int], values: Any, top_tokens: Any, top_values: Any) -> Logprobs | None:
    """The top tokens and their values may come in rows, or flat. None when there are no tokens."""
    if not tokens:
        return None
    return Logprobs(
        np.array(tokens, np.int32),
        np.array(values, np.float32),
        np.array(top_tokens, np.int32).reshape(len(tokens), -1),
        np.array(top_values, np.float32).reshape(len(tokens), -1),
    )


def to_lists(logprobs: Logprobs) -> list[Any]:
    return [column.tolist() for column in _columns(logprobs)]


def unpredicted(token: int, width: int) -> Logprobs | None:
    return from_lists([token], [np.nan], [-1] * width, [np.nan] * width)


def join(parts: Sequence[Logprobs | None]) -> Logprobs | None:
    present = [part for part in parts if part is not None]
    if len(present) < 2:
        return present[0] if present else None
    return Logprobs(*map(np.concatenate, zip(*map(_columns, present), strict=True)))


def _columns(logprobs: Logprobs) -> list[NDArray[Any]]:
    return [getattr(logprobs, column.name) for column in fields(logprobs)]
