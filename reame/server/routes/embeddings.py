"""/v1/embeddings."""

from fastapi import APIRouter, Request

from reame.protocol.embeddings import EmbeddingExchange, EmbeddingList, EmbeddingRequest
from reame.server.admission import RequestMeter
from reame.server.auth import Tenant
from reame.server.router import new_router
from reame.server.service import Service
from reame.server.tenant_threads import TenantThreads

# Each waits for one request. So many requests of one short text each fill a pass.
_THREADS = 16


def embedding_routes(service: Service) -> APIRouter:
    router = new_router()
    threads = TenantThreads("reame-embed", _THREADS)

    @router.post("/v1/embeddings")
    async def embed_texts(body: EmbeddingRequest, tenant: Tenant, request: Request) -> EmbeddingList:
        async def work(meter: RequestMeter) -> EmbeddingList:
            exchange = EmbeddingExchange(body, service.engine, tenant)
            try:
                reply = await threads.run(tenant, exchange.reply)
            finally:
                exchange.cancel()
            meter.spend(reply.usage.prompt_tokens)
            return reply

        return await service.perform(request, work)

    return router
