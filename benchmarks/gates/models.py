"""Generated models in the shapes that the gates need, and passes over them."""

from pathlib import Path

from gguf import GGMLQuantizationType as Type

from benchmarks import shapes
from reame import _native

HEAD_SIZE = 64
VOCABULARY = 320
HAS_AMX = "AMX_INT8" in _native.cpu_features().split(",")


def write_model(path: Path, weights: Type, *, layers: int, width: int, hidden: int) -> Path:
    shape = shapes.Shape(
        architecture="llama",
        layers=layers,
        width=width,
        hidden=hidden,
        heads=width // HEAD_SIZE,
        vocabulary=VOCABULARY,
        weights=weights,
        finer_weights=weights,
    )
    shapes.write(shape, path)
    return path


def entries(begin: int, end: int) -> list[tuple[int, int, int, bool]]:
    """A batch for slot 0. Every token wants logits in one as narrow as a draft, and otherwise the last."""
    return [(at % VOCABULARY, at, 0, end - begin <= 8 or at == end - 1) for at in range(begin, end)]


def load(path: Path, *, context: int, own_kernels: bool = True) -> _native.LlamaBackend:
    """A backend of one thread, with `context` tokens in slot 0 and room for a batch more."""
    # No limit was set against ggml's kernels for AMX, which may beat ours. They leave mapped weights alone.
    model = _native.Model(str(path), own_kernels=own_kernels, use_mmap=HAS_AMX and not own_kernels)
    backend = _native.LlamaBackend(model, cells=context + 256, threads=1)
    width = backend.limits.batch_tokens
    for begin in range(0, context, width):
        backend.run(entries(begin, min(begin + width, context)))
    return backend
