"""The routes."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.middleware import Middleware

from reame.config import Settings
from reame.counters import metrics
from reame.protocol import choices, failures, responses
from reame.protocol.embeddings import embedding_routes
from reame.protocol.exchange import Json
from reame.protocol.requests import ChatRequest, CompletionRequest, Defaults, ForgetRequest, WarmRequest
from reame.protocol.response_request import ResponseRequest
from reame.protocol.wire import read_body
from reame.server import openapi
from reame.server.admission import Ticket
from reame.server.auth import BearerAuth, caller_of, require_admin
from reame.server.batches.files import file_routes
from reame.server.batches.routes import batch_routes
from reame.server.batches.runner import BatchRunner
from reame.server.dashboard import dashboard_routes
from reame.server.keys import Keys
from reame.server.known_sites import KnownSitesOnly
from reame.server.request_log import RequestLog
from reame.server.service import Service
from reame.server.sessions import session_routes
from reame.server.tokens import token_routes


def create_app(service: Service, defaults: Defaults, settings: Settings) -> FastAPI:
    """Serve it within `with app.state.batches`, which resumes the unfinished batches and stops them."""
    # The outermost comes first. A browser asks about CORS without its key.
    guards = [
        Middleware(RequestLog),
        Middleware(KnownSitesOnly, settings),
        Middleware(BearerAuth, Keys(settings)),
    ]
    # The routes read their own bodies, so a generated OpenAPI description would leave those out.
    app = FastAPI(openapi_url=None, middleware=guards)
    for error_type in (*failures.EXPECTED, Exception):
        app.add_exception_handler(error_type, failures.handle_error)
    app.add_exception_handler(404, failures.handle_unknown_path)

    app.include_router(_generation_routes(service, defaults))
    app.include_router(_memory_routes(service, defaults))
    app.include_router(session_routes(service.engine))
    app.state.batches = batches = BatchRunner(service, defaults, settings)
    app.include_router(file_routes(batches.store))
    app.include_router(batch_routes(batches))
    app.include_router(embedding_routes(service))
    app.include_router(token_routes(service, defaults))
    app.include_router(_status_routes(service))
    app.include_router(dashboard_routes(service.engine))
    return app


def _generation_routes(service: Service, defaults: Defaults) -> APIRouter:
    router, engine = APIRouter(), service.engine

    @router.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        body = await read_body(request, ChatRequest)
        return service.answer(choices.Chat(body, engine, defaults, caller_of(request.scope).tenant))

    @router.post("/v1/completions")
    async def complete(request: Request) -> Response:
        body = await read_body(request, CompletionRequest)
        return service.answer(choices.Completion(body, engine, defaults, caller_of(request.scope).tenant))

    @router.post("/v1/responses")
    async def respond(request: Request) -> Response:
        body = await read_body(request, ResponseRequest)
        return service.answer(responses.Response(body, engine, defaults, caller_of(request.scope).tenant))

    @router.delete("/v1/responses/{response_id}")
    def delete_response(response_id: str, request: Request) -> Json:
        engine.sessions.delete(responses.session_of(response_id), tenant=caller_of(request.scope).tenant)
        return {"id": response_id, "object": "response.deleted", "deleted": True}

    return router


def _memory_routes(service: Service, defaults: Defaults) -> APIRouter:
    router, engine = APIRouter(), service.engine
    # Erasing waits for the disk. It must neither hold up other requests nor queue behind them.
    eraser = ThreadPoolExecutor(1, "reame-forget")

    @router.post("/v1/warm")
    async def warm(request: Request) -> Response:
        body, tenant = await read_body(request, WarmRequest), caller_of(request.scope).tenant
        if body.public:
            require_admin(request.scope, "Warming a public prefix", "public")

        async def work(ticket: Ticket) -> Json:
            prompt, options = body.engine_prompt(defaults), body.engine_options(defaults)
            usage = await engine.awarm(prompt, public=body.public, tenant=tenant, **options)
            ticket.spend(usage.prompt_tokens, usage.cached_tokens)
            return {"object": "warm", "model": engine.name, "usage": choices.usage_of(usage)}

        return service.perform(work)

    @router.post("/v1/forget")
    async def forget(request: Request) -> Json:
        # The tag is in the body because it may be someone's address, and proxies log URLs.
        body, caller = await read_body(request, ForgetRequest), caller_of(request.scope)
        erasing = eraser.submit(engine.forget, body.tag, tenant=None if caller.admin else caller.tenant)
        return {"object": "forget", "erased": await asyncio.wrap_future(erasing)}

    return router


def _status_routes(service: Service) -> APIRouter:
    router = APIRouter()
    model: Json = {
        "id": service.engine.name,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "reame",
        "max_model_len": service.engine.context_length,
    }

    @router.get("/v1/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [model]}

    @router.get("/v1/models/{name:path}")
    async def retrieve_model() -> Json:
        return model  # Every name means the one model, here as in a request.

    @router.get("/v1/usage")
    async def read_usage(request: Request) -> Json:
        caller, accounts = caller_of(request.scope), service.metrics.accounts
        own = {caller.tenant: accounts.of(caller.tenant)}
        shown = accounts.all() if caller.admin else own
        return {"object": "usage", "tenants": {tenant: asdict(account) for tenant, account in shown.items()}}

    @router.head("/health")
    @router.get("/health")
    async def health() -> Json:
        return {"status": "ok"}

    @router.get("/metrics")
    def read_metrics(request: Request) -> Response:
        require_admin(request.scope, "Reading the metrics")
        return Response(service.metrics.render(), media_type=metrics.CONTENT_TYPE)

    @router.get("/openapi.json")
    def describe() -> Json:
        return openapi.description()

    return router
