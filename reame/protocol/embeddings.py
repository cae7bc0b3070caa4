"""The request and the reply of /v1/embeddings."""

import base64
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from reame.engine import Engine
from reame.errors import RequestError
from reame.protocol.replies import ReplyObject
from reame.protocol.wire import WireObject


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


def embeddings_for(body: EmbeddingRequest, engine: Engine) -> EmbeddingList:
    found = engine.embed(body.input, dimensions=body.dimensions)
    packs = body.encoding_format == "base64"
    vectors = (
        base64.b64encode(v.astype("<f4").tobytes()).decode() if packs else v.tolist() for v in found.vectors
    )
    return EmbeddingList(
        model=engine.name,
        data=[Embedding(index=index, embedding=vector) for index, vector in enumerate(vectors)],
        usage=EmbeddingUsage(prompt_tokens=found.tokens, total_tokens=found.tokens),
    )
