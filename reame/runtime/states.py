"""What can be asked of a model's hidden states, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reame._native import Readout

Floats = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Layer n is the output of the model's nth block. No layer above the highest one named is computed."""

    prefix: str = ""
    """Comes before every text. A causal model computes it once, and caches it like any prompt."""
    suffix: str = ""
    token_layers: tuple[int, ...] = ()
    pooled_layers: tuple[int, ...] = ()
    unit_length: bool = True
    """Each token's state is scaled to length 1 before anything else."""
    token_readout: Readout | None = None
    """Turns each token's states into scores, window by window, so that the states need not be kept."""


@dataclass(frozen=True, kw_only=True, eq=False)
class States:
    """Of one text. Its tokens are the text's own, of which there are `length`, and then the suffix's."""

    length: int
    tokens: Floats
    """By token, layer and dimension. With a read-out it has no layers."""
    token_scores: Floats
    """By token and column of the read-out."""
    mean: Floats
    """By layer and dimension, over the text's own tokens. An encoder's is over all that it was given."""
    first: Floats
    """Of the first token that was not cached, which for an encoder is its CLS."""
    last: Floats
    computed: int
    """How many tokens went through the model."""
    cached: int
    find_spans: Callable[[], NDArray[np.int32]] = field(repr=False)

    @cached_property
    def spans(self) -> NDArray[np.int32]:
        """Each token's start and end among the text's characters. The suffix's lie empty at its end."""
        return self.find_spans()
