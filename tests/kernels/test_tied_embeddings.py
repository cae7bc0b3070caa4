"""A matrix that both embeds tokens and scores them."""

from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from gguf import GGMLQuantizationType as Type

from benchmarks import shapes
from reame import _native


@dataclass(frozen=True, kw_only=True)
class Tied(shapes.Shape):
    twice: bool = False

    def tensors(self):
        for name in ("token_embd", "output") if self.twice else ("token_embd",):
            yield name, self.weights, (self.vocabulary, self.width)
        yield from (tensor for tensor in super().tensors() if tensor[0] not in ("token_embd", "output"))


@pytest.fixture
def write(tmp_path, monkeypatch):
    draw = shapes.random_tensor  # From here on, tensors of one shape are equal.
    monkeypatch.setattr(shapes, "random_tensor", lambda _, *rest: draw(np.random.default_rng(0), *rest))

    def path_of(kind, vocabulary, twice=False):
        path = tmp_path / f"{twice}.gguf"
        sizes = {"layers": 1, "width": 512, "hidden": 256, "heads": 8, "vocabulary": vocabulary}
        shapes.write(Tied(architecture="llama", weights=kind, finer_weights=kind, twice=twice, **sizes), path)
        return str(path)

    return path_of


@pytest.mark.parametrize("kind", [Type.Q8_0, Type.Q6_K, Type.Q4_K, Type.F16], ids=lambda kind: kind.name)
def test_gives_the_bits_of_two_equal_matrices(write, kind):
    def logits(path):
        backend = _native.LlamaBackend(_native.Model(path), cells=256, threads=2)
        tokens = [*range(0, 301, 5), 299]  # Every lane, and a last panel that is not full.
        return np.array(backend.run([(token, at, 0, True) for at, token in enumerate(tokens)]))

    tied, apart = (logits(write(kind, 301, twice)) for twice in (False, True))

    assert np.isfinite(tied).all()
    assert np.array_equal(tied, apart)


@pytest.mark.skipif(not psutil.LINUX, reason="other systems take pages back when they please")
@pytest.mark.parametrize("kind", [Type.Q8_0, Type.Q6_K], ids=lambda kind: kind.name)
def test_is_resident_once(write, kind):
    def growth(path):
        before = psutil.Process().memory_info().rss
        models.append(_native.Model(path))
        return psutil.Process().memory_info().rss - before

    models = []
    paths = [write(kind, 150_000, twice) for twice in (False, True)]
    tied, apart = map(growth, paths)

    assert apart - tied > 0.5 * 150_000 * 512
