"""The routes."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from fastapi import FastAPI, Request, Response

from reame.server import failures, metrics
from reame.server.auth import BearerAuth
from reame.server.origin import SameOriginOnly
from reame.server.replies import ChatFormat, CompletionFormat, Json
from reame.server.requests import ChatRequest, CompletionRequest, ForgetRequest, WarmRequest
from reame.server.service import Service
from reame.server.sessions import session_routes
from reame.server.wire import read_body


def create_app(service: Service, api_key: str | None) -> FastAPI:
    # The routes read their own bodies, so a generated OpenAPI description would leave those out.
    app = FastAPI(openapi_url=None)
    for error_type in (*failures.EXPECTED, Exception):
        app.add_exception_handler(error_type, failures.handle_error)
    app.add_exception_handler(404, failures.handle_unknown_path)
    app.add_middleware(SameOriginOnly)
    if api_key is not None:
        app.add_middleware(BearerAuth, api_key=api_key)

    app.include_router(session_routes(service.engine))
    # Erasing waits for the disk. It must neither hold up other requests nor queue behind them.
    eraser = ThreadPoolExecutor(1, "reame-forget")

    model: Json = {
        "id": service.engine.name,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "reame",
        "max_model_len": service.engine.context_length,
    }

    @app.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        return service.answer(await read_body(request, ChatRequest), ChatFormat)

    @app.post("/v1/completions")
    async def complete(request: Request) -> Response:
        return service.answer(await read_body(request, CompletionRequest), CompletionFormat)

    @app.post("/v1/warm")
    async def warm(request: Request) -> Response:
        return service.warm(await read_body(request, WarmRequest))

    @app.post("/v1/forget")
    async def forget(request: Request) -> Json:
        # The tag is in the body because it may be someone's address, and proxies log URLs.
        body = await read_body(request, ForgetRequest)
        erased = await asyncio.wrap_future(eraser.submit(service.engine.forget, body.tag))
        return {"object": "forget", "erased": erased}

    @app.get("/v1/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [model]}

    @app.get("/v1/models/{name:path}")
    async def retrieve_model() -> Json:
        return model  # Every name means the one model, here as in a request.

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Json:
        return {"status": "ok"}

    @app.get("/metrics")
    def read_metrics() -> Response:
        return Response(service.metrics.render(), media_type=metrics.CONTENT_TYPE)

    return app
