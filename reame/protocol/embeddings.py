"""/v1/embeddings."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BeforeValidator, Field

from reame.engine import Engine
from reame.errors import RequestError
from reame.protocol.exchange import Json
from reame.protocol.wire import WireObject, read_body
from reame.server.admission import Ticket
from reame.server.service import Service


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


def embeddings_for(body: EmbeddingRequest, engine: Engine) -> Json:
    found = engine.embed(body.input, dimensions=body.dimensions)
    packs = body.encoding_format == "base64"
    vectors = (
        base64.b64encode(v.astype("<f4").tobytes()).decode() if packs else v.tolist() for v in found.vectors
    )
    return {
        "object": "list",
        "model": engine.name,
        "data": [{"object": "embedding", "index": i, "embedding": v} for i, v in enumerate(vectors)],
        "usage": {"prompt_tokens": found.tokens, "total_tokens": found.tokens},
    }


def embedding_routes(service: Service) -> APIRouter:
    router = APIRouter()
    model_thread = ThreadPoolExecutor(1, "reame-embed")

    @router.post("/v1/embeddings")
    async def embed(request: Request) -> Response:
        body = await read_body(request, EmbeddingRequest)

        async def work(ticket: Ticket) -> Json:
            reply = await asyncio.wrap_future(model_thread.submit(embeddings_for, body, service.engine))
            ticket.spend(reply["usage"]["prompt_tokens"])
            return reply

        return service.perform(work)

    return router
