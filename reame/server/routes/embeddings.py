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


def embedding_routes(service: Service) -> APIRouter:
    router = new_router()
    threads = TenantThreads("reame-embed", _THREADS)

    @router.post("/v1/embeddings", response_model=EmbeddingList)
    async def embed_texts(body: EmbeddingRequest, tenant: Tenant, request: Request) -> Response:
        async def work(meter: RequestMeter) -> Response:
            exchange = EmbeddingExchange(body, service.engine, tenant)
            try:
                tokens, text = await threads.run(tenant, lambda: _worded(exchange.reply()))
            finally:
                exchange.cancel()
            meter.spend(tokens)
            return Response(text, media_type="application/json")

        return await service.perform(request, work)

    return router


def _worded(reply: EmbeddingList) -> tuple[int, bytes]:
    """Its tokens and its JSON. One call for all the vectors would hold the interpreter for that long."""
    data = ",".join(each.model_dump_json() for each in reply.data)
    rest = reply.model_dump_json(exclude={"data"}).removesuffix("}")
    return reply.usage.prompt_tokens, f'{rest},"data":[{data}]}}'.encode()
