"""Generated models in the shapes that the gates need, and passes over them."""

from collections.abc import Iterator
from pathlib import Path

from gguf import GGMLQuantizationType as Type

from benchmarks import shapes
from reame import _native

HEAD_SIZE = 64
VOCABULARY = 320


class _Unquantized(shapes.Shape):
    def tensors(self) -> Iterator[shapes.Tensor]:
        for name, kind, dimensions in super().tensors():
            yield name, Type.F16 if len(dimensions) > 1 else kind, dimensions


def write_model(path: Path, weights: Type, *, layers: int, width: int, hidden: int) -> Path:
    """Formats that `shapes` cannot draw at random are quantised from F16."""
    drawn = weights in shapes.SCALES
    shape = (shapes.Shape if drawn else _Unquantized)(
        architecture="llama",
        layers=layers,
        width=width,
        hidden=hidden,
        heads=width // HEAD_SIZE,
        vocabulary=VOCABULARY,
        weights=weights,
        finer_weights=weights,
    )
    source = path if drawn else path.with_suffix(".f16")
    shapes.write(shape, source)
    if not drawn:
        _native.quantize(str(source), str(path), weights.name, 1)
    return path


def entries(begin: int, end: int) -> list[tuple[int, int, int, bool]]:
    """A batch for slot 0. Every token wants logits in one as narrow as a draft, and otherwise the last."""
    return [(at % VOCABULARY, at, 0, end - begin <= 8 or at == end - 1) for at in range(begin, end)]


def load(path: Path, *, context: int, own_kernels: bool = True) -> _native.LlamaBackend:
    """A backend of one thread, with `context` tokens in slot 0 and room for a batch more."""
    model = _native.Model(str(path), own_kernels=own_kernels)
    backend = _native.LlamaBackend(model, cells=context + 256, threads=1)
    width = backend.limits.batch_tokens
    for begin in range(0, context, width):
        backend.run(entries(begin, min(begin + width, context)))
    return backend
