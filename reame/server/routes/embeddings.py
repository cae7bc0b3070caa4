"""/v1/embeddings."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request

from reame.protocol.embeddings import EmbeddingList, EmbeddingRequest, embeddings_for
from reame.server.admission import RequestMeter
from reame.server.router import new_router
from reame.server.service import Service


def embedding_routes(service: Service) -> APIRouter:
    router = new_router()
    model_thread = ThreadPoolExecutor(1, "reame-embed")

    @router.post("/v1/embeddings")
    async def embed_texts(body: EmbeddingRequest, request: Request) -> EmbeddingList:
        async def work(meter: RequestMeter) -> EmbeddingList:
            reply = await asyncio.wrap_future(model_thread.submit(embeddings_for, body, service.engine))
            meter.spend(reply.usage.prompt_tokens)
            return reply

        return await service.perform(request, work)

    return router
