"""The request and the reply of /v1/embeddings."""

import base64
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from reame.engine import Engine
from reame.errors import RequestError
from reame.protocol.replies import ReplyObject, json_parts
from reame.protocol.wire import WireObject
from reame.runtime.embedding import Embeddings

_VECTORS_A_PART = 32


def _as_texts(given: object) -> object:
    if isinstance(given, list) and given and isinstance(given[0], int | list):
        raise RequestError(
            "Send text. Clients make token ids with OpenAI's tokenizer, which is not this model's. "
            "In LangChain, set check_embedding_ctx_length=False"
        )
    return [given] if isinstance(given, str) else given


class EmbeddingRequest(WireObject):
    input: Annotated[
        list[str], Field(fail_fast=True), BeforeValidator(_as_texts, json_schema_input_type=str | list[str])
    ]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None
    service_tier: Literal["auto", "default", "scale", "flex", "priority"] = "auto"

    ignored = frozenset({"model", "user"})


class Embedding(ReplyObject):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: list[float] | str


class EmbeddingUsage(ReplyObject):
    prompt_tokens: int
    total_tokens: int


class EmbeddingList(ReplyObject):
    object: Literal["list"] = "list"
    model: str
    data: list[Embedding]
    usage: EmbeddingUsage


class EmbeddingExchange:
    """One request. The thread that asks for the result does the work, and any other may cancel it."""

    def __init__(self, body: EmbeddingRequest, engine: Engine, tenant: str) -> None:
        self._body = body
        self._model = engine.name
        tier = body.service_tier
        self._call = engine.prepare_embedding(
            body.input,
            dimensions=body.dimensions,
            tenant=tenant,
            service_tier="default" if tier == "auto" or tier == "scale" else tier,
        )

    def result(self) -> Embeddings:
        return self._call.result()

    def cancel(self) -> None:
        self._call.cancel()

    def whole(self, found: Embeddings) -> EmbeddingList:
        return self._reply(found, list(self._entries(found)))

    def whole_json(self, found: Embeddings) -> Iterator[str]:
        return json_parts(self._reply(found, []), "data", self._entries(found), _VECTORS_A_PART)

    def _reply(self, found: Embeddings, entries: list[Embedding]) -> EmbeddingList:
        usage = EmbeddingUsage(prompt_tokens=found.tokens, total_tokens=found.tokens)
        return EmbeddingList(model=self._model, data=entries, usage=usage)

    def _entries(self, found: Embeddings) -> Iterator[Embedding]:
        packs = self._body.encoding_format == "base64"
        for index, vector in enumerate(found.vectors):
            numbers = base64.b64encode(vector.astype("<f4").tobytes()).decode() if packs else vector.tolist()
            yield Embedding(index=index, embedding=numbers)
