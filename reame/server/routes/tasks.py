"""The routes under /v1/tasks. A task's answers come from the routes that generate."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request

from reame.protocol.pages import Page
from reame.protocol.replies import Deleted
from reame.protocol.tasks import (
    ExampleObject,
    ExampleQuery,
    ExamplesRequest,
    ReportObject,
    TaskList,
    TaskObject,
    TaskRequest,
    TaughtObject,
)
from reame.server.admission import RequestMeter
from reame.server.auth import Tenant
from reame.server.router import new_router
from reame.server.service import Service


def task_routes(service: Service) -> APIRouter:
    router, engine = new_router("/v1/tasks"), service.engine

    @router.post("")
    def open_task(body: TaskRequest, tenant: Tenant) -> TaskObject:
        """Makes a task, or changes one that exists."""
        return TaskObject.of(engine.tasks.open(body.name, tenant=tenant, **body.definition()).summary())

    @router.get("")
    def list_tasks(tenant: Tenant) -> TaskList:
        return TaskList(data=[*map(TaskObject.of, engine.tasks.list(tenant=tenant))])

    @router.get("/{name}")
    def describe_task(name: str, tenant: Tenant) -> TaskObject:
        """Its report is that of the last fit."""
        return TaskObject.of(engine.tasks.get(name, tenant=tenant).summary())

    @router.delete("/{name}")
    def delete_task(name: str, tenant: Tenant) -> Deleted:
        engine.tasks.delete(name, tenant=tenant)
        return Deleted(id=name, object="task.deleted")

    @router.get("/{name}/report")
    async def report_on_task(name: str, tenant: Tenant, request: Request) -> ReportObject:
        """Fits the task first, if it has changed."""

        async def work(_: RequestMeter) -> ReportObject:
            task = await asyncio.to_thread(engine.tasks.get, name, tenant=tenant)
            return ReportObject(report=await task.areport())

        return await service.perform(request, work)

    @router.post("/{name}/examples")
    async def add_examples(
        name: str, body: ExamplesRequest, tenant: Tenant, request: Request
    ) -> TaughtObject:
        """Stores all of them or none, and replies once answers follow them."""

        async def work(_: RequestMeter) -> TaughtObject:
            task = await asyncio.to_thread(engine.tasks.get, name, tenant=tenant)
            taught = await task.ateach(body.given(), user=body.user, teacher=body.teacher, fit=body.fit)
            return TaughtObject.of(taught)

        return await service.perform(request, work)

    @router.get("/{name}/examples")
    def list_examples(
        name: str, query: Annotated[ExampleQuery, Query()], tenant: Tenant
    ) -> Page[ExampleObject]:
        """Oldest first."""
        examples = engine.tasks.get(name, tenant=tenant).examples(after=query.after, limit=query.limit + 1)
        return ExampleObject.page(examples, query.limit)

    @router.delete("/{name}/examples/{example_id}")
    def delete_example(name: str, example_id: str, tenant: Tenant) -> Deleted:
        engine.tasks.get(name, tenant=tenant).remove([example_id])
        return Deleted(id=example_id, object="task.example.deleted")

    return router
