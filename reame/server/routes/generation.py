"""The routes that generate: chat, completions and responses."""

from functools import partial

from fastapi import APIRouter, Response

from reame.protocol.choice_replies import ChatCompletion, ChatCompletionChunk, TextCompletion
from reame.protocol.choices import ChatExchange, CompletionExchange
from reame.protocol.replies import Deleted
from reame.protocol.requests import ChatRequest, CompletionRequest, Defaults
from reame.protocol.response_replies import ResponseEvent, ResponseObject
from reame.protocol.response_request import ResponseRequest
from reame.protocol.responses import ResponseExchange, session_of
from reame.server.auth import Tenant
from reame.server.openapi import streams
from reame.server.router import new_router
from reame.server.service import Service


def generation_routes(service: Service, defaults: Defaults) -> APIRouter:
    router, engine = new_router("/v1"), service.engine

    @router.post("/chat/completions", response_model=ChatCompletion, responses=streams(ChatCompletionChunk))
    async def answer_messages(body: ChatRequest, tenant: Tenant) -> Response:
        return service.answer(ChatExchange(body, engine, defaults, tenant))

    @router.post("/completions", response_model=TextCompletion, responses=streams(TextCompletion))
    async def continue_prompts(body: CompletionRequest, tenant: Tenant) -> Response:
        return service.answer(CompletionExchange(body, engine, defaults, tenant))

    @router.post("/responses", response_model=ResponseObject, responses=streams(ResponseEvent))
    async def create_response(body: ResponseRequest, tenant: Tenant) -> Response:
        return service.answer(ResponseExchange(body, engine, defaults, tenant))

    @router.delete("/responses/{response_id}")
    async def delete_response(response_id: str, tenant: Tenant) -> Deleted:
        await service.storage.run(
            tenant, partial(engine.sessions.delete, session_of(response_id), tenant=tenant)
        )
        return Deleted(id=response_id, object="response.deleted")

    return router
