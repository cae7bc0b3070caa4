"""Turns texts into vectors, on a model that was made for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reame import _native
from reame.errors import GenerationError, RequestError
from reame.request.messages import read_text

MOST_TEXTS = 2048


@dataclass(frozen=True, kw_only=True, eq=False)
class Embeddings:
    vectors: NDArray[np.float32]
    """A row of length 1 for each text."""
    tokens: int


def embed(embedder: _native.Embedder, texts: Sequence[str], dimensions: int | None) -> Embeddings:
    if isinstance(texts, str) or not isinstance(texts, Sequence) or not 0 < len(texts) <= MOST_TEXTS:
        raise RequestError(f"The input must be a list of 1 to {MOST_TEXTS} texts.", "input")
    encoded = {text: _encode(embedder, text) for text in {read_text(each, "input") for each in texts}}
    try:
        computed = {text: embedder.embed(tokens) for text, tokens in encoded.items()}
    except RuntimeError as error:
        raise GenerationError(f"The model failed: {error}.") from None
    vectors = np.array([computed[text] for text in texts], np.float32)
    if dimensions is not None and not 0 < dimensions <= vectors.shape[1]:
        raise RequestError(f"Invalid dimensions: it must be from 1 to {vectors.shape[1]}.", "dimensions")
    vectors = vectors[:, :dimensions]
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)
    return Embeddings(vectors=vectors / lengths, tokens=sum(len(encoded[text]) for text in texts))


def _encode(embedder: _native.Embedder, text: str) -> list[int]:
    if not text or not (tokens := embedder.encode(text)):
        raise RequestError("A text of the input is empty.", "input")
    if len(tokens) > embedder.most_tokens:
        message = f"A text has {len(tokens)} tokens, and the context holds {embedder.most_tokens}. Split it."
        raise RequestError(message, "input", "context_length_exceeded")
    return tokens
