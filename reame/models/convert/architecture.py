"""The interface that a family of models implements, so that its checkpoints can be written as GGUF."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import gguf

from reame.models.convert.safetensors import Floats


@dataclass(frozen=True)
class Weight:
    """A tensor that the model needs, under its name in the checkpoint and in GGUF."""

    source: str
    """With `{}` in it, each expert has a tensor of its own, and GGUF stacks them."""
    target: str
    shape: tuple[int, ...]
    interleaved: int = 0
    """The size of a head whose rows must be reordered. transformers rotates a head's first half against its
    second; llama.cpp's Llama rotates neighbours."""
    exact: bool = False
    """A matrix that stays in full precision, as every vector does."""
    half: int | None = None
    """Which of the two matrices that the checkpoint stores for each expert, one above the other."""
    adjust: Callable[[Floats], Floats] | None = None
    """Applies what transformers does to these values as it runs, and llama.cpp does not."""

    @property
    def sources(self) -> dict[str, tuple[int, ...]]:
        """The tensors of the checkpoint that it is made of, in order, and their shapes."""
        if "{}" in self.source:
            return {self.source.format(expert): self.shape[1:] for expert in range(self.shape[0])}
        if self.half is not None:
            experts, rows, columns = self.shape
            return {self.source: (experts, 2 * rows, columns)}
        return {self.source: self.shape}


class Architecture(Protocol):
    @property
    def family(self) -> str: ...

    def describe(self, writer: gguf.GGUFWriter) -> None:
        """Writes the dimensions and the tokenizer."""

    def weights(self) -> Iterator[Weight]: ...

    def constants(self) -> dict[str, Floats]:
        """The tensors that follow from the settings, by their names in GGUF."""
