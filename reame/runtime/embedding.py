"""Turns texts into vectors, on a model that was made for it."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from reame import _native
from reame.errors import RequestError
from reame.request.messages import read_text
from reame.request.options import Options
from reame.runtime.reader import Reader, StateStream
from reame.runtime.rows import cancelled
from reame.runtime.states import Floats, Reading, States

MOST_TEXTS = 2048
# Far more than text has on average, so that one that fits is hardly ever tokenised twice.
_CHARACTERS_A_TOKEN = 16


class EmbeddingKeywords(TypedDict, total=False):
    dimensions: int | None
    tenant: str
    service_tier: Literal["flex", "default", "priority"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Embeddings:
    vectors: NDArray[np.float32]
    """A row of length 1 for each text."""
    tokens: int


class Embedder:
    def __init__(self, reader: Reader, tokenizer: _native.Tokenizer, pooling: _native.Pooling) -> None:
        self.width = reader.width
        self._reader = reader
        self._tokenizer = tokenizer
        self._pooling = pooling
        self._opening, self._closing = tokenizer.frame()
        self.markers = len(self._opening) + len(self._closing)
        """How many tokens the model wants around a text."""

    def tokenize(self, text: str, *, with_markers: bool) -> list[int]:
        tokens = self._tokenizer.encode_text(text, begins=True)
        return [*self._opening, *tokens, *self._closing] if with_markers else tokens

    def encode(self, text: str) -> list[int]:
        """Without the markers. Refuses a text that cannot be read in one piece."""
        context = self._reader.window
        size = _CHARACTERS_A_TOKEN * context
        # Megabytes take seconds to tokenise, when their start already shows that they cannot fit.
        while len(tokens := self.tokenize(text[:size], with_markers=False)) <= 2 * context and size < len(
            text
        ):
            size *= 2
        if not text or (length := len(tokens) + self.markers) == 0:
            raise RequestError("A text of the input is empty.", "input")
        if length > context:
            count = f"over {length}" if size < len(text) else length
            message = f"A text has {count} tokens, and the context holds {context}. Split it."
            raise RequestError(message, "input", "context_length_exceeded")
        return tokens

    def read(self, encoded: dict[str, list[int]], options: Options) -> StateStream:
        reading = Reading(pooled_layers=(self._reader.layers,), unit_length=False)
        return self._reader.read_encoded(
            encoded.items(), reading, tenant=options.tenant, tier=options.service_tier
        )

    def pool(self, states: States) -> Floats:
        pooled: Floats = getattr(states, self._pooling.name)
        return pooled


class EmbeddingCall:
    """Texts to embed. The work is done by the thread that asks for the result."""

    def __init__(
        self,
        embedder: Embedder,
        texts: Sequence[str],
        *,
        dimensions: int | None = None,
        tenant: str | None = None,
        service_tier: str | None = None,
    ) -> None:
        if isinstance(texts, str) or not isinstance(texts, Sequence) or not 0 < len(texts) <= MOST_TEXTS:
            raise RequestError(f"The input must be a list of 1 to {MOST_TEXTS} texts.", "input")
        if dimensions is not None and (
            not isinstance(dimensions, int) or not 0 < dimensions <= embedder.width
        ):
            raise RequestError(f"Invalid dimensions: it must be from 1 to {embedder.width}.", "dimensions")
        self._embedder = embedder
        self._texts = texts
        self._dimensions = dimensions
        self._options = Options.parse({"tenant": tenant, "service_tier": service_tier})
        self._lock = threading.Lock()
        self._cancelled = False
        self._stream: StateStream | None = None

    def result(self) -> Embeddings:
        """Every text is checked before any is computed, and equal texts are computed once."""
        embedder = self._embedder
        encoded = {text: embedder.encode(text) for text in self._distinct_texts()}
        with self._lock:
            if self._cancelled:
                raise cancelled()
            self._stream = embedder.read(encoded, self._options)
        with self._stream as stream:
            pooled = dict(zip(encoded, map(embedder.pool, stream), strict=True))
        vectors = np.concatenate([pooled[text] for text in self._texts])[:, : self._dimensions]
        lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)
        tokens = sum(len(encoded[text]) + embedder.markers for text in self._texts)
        return Embeddings(vectors=vectors / lengths, tokens=tokens)

    def cancel(self) -> None:
        """From any thread. A `result` that is not complete raises GenerationError."""
        with self._lock:
            self._cancelled = True
            if self._stream:
                self._stream.close()

    def __enter__(self) -> "EmbeddingCall":
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def _distinct_texts(self) -> Iterator[str]:
        for text in dict.fromkeys(read_text(each, "input") for each in self._texts):
            if self._cancelled:
                raise cancelled()
            yield text
