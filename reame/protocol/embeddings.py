"""The request and the reply of /v1/embeddings."""

import base64
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from reame.engine import Engine
from reame.errors import RequestError
from reame.protocol.replies import ReplyObject
from reame.protocol.wire import WireObject
from reame.runtime.embedding import Embeddings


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
    """One request. The thread that asks for the reply does the work, and any other may cancel it."""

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

    def reply(self) -> EmbeddingList:
        return _reply(self._call.result(), self._body, self._model)

    def cancel(self) -> None:
        self._call.cancel()


def _reply(found: Embeddings, body: EmbeddingRequest, model: str) -> EmbeddingList:
    packs = body.encoding_format == "base64"
    vectors = (
        base64.b64encode(v.astype("<f4").tobytes()).decode() if packs else v.tolist() for v in found.vectors
    )
    return EmbeddingList(
        model=model,
        data=[Embedding(index=index, embedding=vector) for index, vector in enumerate(vectors)],
        usage=EmbeddingUsage(prompt_tokens=found.tokens, total_tokens=found.tokens),
    )
