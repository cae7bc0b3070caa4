"""The interface that a family of models implements, so that its checkpoints can be written as GGUF."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import gguf

from reame.models.convert.safetensors import Floats


@dataclass(frozen=True)
class Weight:
    """A tensor that the model needs, under its name in the checkpoint and in GGUF."""

    source: str
    target: str
    shape: tuple[int, ...]
    interleaved: int = 0
    """The size of a head whose rows must be reordered. transformers rotates a head's first half against its
    second; llama.cpp's Llama rotates neighbours."""
    exact: bool = False
    """A matrix that stays in full precision, as every vector does."""


class Architecture(Protocol):
    @property
    def family(self) -> str: ...

    def describe(self, writer: gguf.GGUFWriter) -> None:
        """Writes the dimensions and the tokenizer."""

    def weights(self) -> Iterator[Weight]: ...

    def constants(self) -> dict[str, Floats]:
        """The tensors that follow from the settings, by their names in GGUF."""
