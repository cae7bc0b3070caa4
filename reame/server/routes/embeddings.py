"""/v1/embeddings."""

from fastapi import APIRouter, Request, Response

from reame.protocol.embeddings import EmbeddingExchange, EmbeddingList, EmbeddingRequest
from reame.server.admission import RequestMeter
from reame.server.auth import Tenant
from reame.server.router import new_router
from reame.server.service import Service
from reame.server.tenant_threads import TenantThreads

# Each waits for one request. So many requests of one short text each fill a pass.
_THREADS = 16
# The event loop words so many in about a millisecond.
_FEW_NUMBERS = 8192


def embedding_routes(service: Service) -> APIRouter:
    router = new_router()
    threads = TenantThreads("reame-embed", _THREADS)

    @router.post("/v1/embeddings", response_model=EmbeddingList)
    async def embed_texts(body: EmbeddingRequest, tenant: Tenant, request: Request) -> Response:
        async def work(meter: RequestMeter) -> Response:
            exchange = EmbeddingExchange(body, service.engine, tenant)
            try:
                found = await threads.run(tenant, exchange.result)
            finally:
                exchange.cancel()
            meter.spend(found.tokens)
            return service.json(exchange.whole_json(found), is_small=found.vectors.size <= _FEW_NUMBERS)

        return await service.perform(request, work)

    return router
