"""The routes that tell about the server: its model, its health, what has been used, and its API."""

import time
from typing import Any, Literal

from fastapi import APIRouter, Request
from starlette.responses import PlainTextResponse

from reame.counters import metrics
from reame.counters.accounts import Account
from reame.protocol.replies import ReplyObject
from reame.protocol.requests import TASK_MODEL
from reame.server import openapi
from reame.server.auth import Tenant, caller_of, require_admin
from reame.server.router import new_router
from reame.server.service import Service


class Model(ReplyObject):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "reame"
    max_model_len: int
    answer_key: str
    """Changes with anything on the server that shapes its answers."""


class ModelList(ReplyObject):
    object: Literal["list"] = "list"
    data: list[Model]


class TenantUsage(ReplyObject):
    object: Literal["usage"] = "usage"
    tenants: dict[str, Account]


class Health(ReplyObject):
    status: Literal["ok"] = "ok"


def status_routes(service: Service, answer_key: str) -> APIRouter:
    router = new_router()
    model = Model(
        id=service.engine.name,
        created=int(time.time()),
        max_model_len=service.engine.context_length,
        answer_key=answer_key,
    )

    @router.get("/v1/models")
    def list_models(tenant: Tenant) -> ModelList:
        """The one model, and then the caller's tasks."""
        names = service.engine.tasks.names(tenant=tenant)
        return ModelList(
            data=[model, *(model.model_copy(update={"id": TASK_MODEL + name}) for name in names)]
        )

    @router.get("/v1/models/{name:path}")
    async def describe_model(name: str) -> Model:
        """Every name means the one model, here as in a request."""
        return model

    @router.get("/v1/usage")
    async def read_usage(request: Request) -> TenantUsage:
        """Only an admin sees other tenants."""
        caller, accounts = caller_of(request.scope), service.metrics.accounts
        own = {caller.tenant: accounts.of(caller.tenant)}
        return TenantUsage(tenants=accounts.all() if caller.admin else own)

    @router.head("/health", include_in_schema=False)
    @router.get("/health")
    async def check_health() -> Health:
        return Health()

    @router.get("/metrics", response_class=PlainTextResponse)
    def read_metrics(request: Request) -> PlainTextResponse:
        """As Prometheus text."""
        require_admin(request.scope, "Reading the metrics")
        return PlainTextResponse(service.metrics.render(), media_type=metrics.CONTENT_TYPE)

    @router.get("/openapi.json")
    async def describe_routes(request: Request) -> dict[str, Any]:
        return openapi.description(request.app)

    return router
