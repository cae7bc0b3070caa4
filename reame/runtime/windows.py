"""Cuts a text that is too long for the model into windows that overlap."""

from collections.abc import Iterator
from typing import NamedTuple

_OVERLAP_SHARE = 4


class Window(NamedTuple):
    seen: range
    """The text's tokens that the model is given."""
    kept: range
    """Those of them whose states count. Every token is kept in exactly one window."""


def cut_into_windows(length: int, size: int, *, causal: bool) -> Iterator[Window]:
    """A causal model needs what precedes a token, and an encoder what lies on both sides."""
    overlap = size // _OVERLAP_SHARE
    ahead = 0 if causal else overlap // 2
    start = kept = 0
    while start + size < length:
        yield Window(range(start, start + size), range(kept, start + size - ahead))
        start, kept = start + size - overlap, start + size - ahead
    yield Window(range(start, length), range(kept, length))
