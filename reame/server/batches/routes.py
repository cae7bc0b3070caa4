"""The routes under /v1/batches."""

from typing import Annotated, ClassVar, Literal

from fastapi import APIRouter, Request
from pydantic import Field, field_validator
from starlette.concurrency import run_in_threadpool

from reame.batch.store import JobRecord
from reame.batch.work import ENDPOINTS
from reame.errors import RequestError
from reame.protocol.exchange import Json
from reame.protocol.wire import WireObject, expect_no_fields, parse_fields, read_body
from reame.server.auth import caller_of
from reame.server.batches.pages import Page
from reame.server.batches.records import BATCH, FILE, describe_batch, find, using_disk
from reame.server.batches.runner import BatchRunner


class BatchRequest(WireObject):
    input_file_id: str
    endpoint: Annotated[str, Field(json_schema_extra={"enum": [*ENDPOINTS]})]
    completion_window: Literal["24h"] = "24h"
    metadata: Annotated[dict[str, Annotated[str, Field(max_length=512)]], Field(max_length=16)] | None = None

    unsupported: ClassVar = {"output_expires_after": ()}

    @field_validator("endpoint")
    @classmethod
    def _is_served(cls, endpoint: str) -> str:
        if endpoint not in ENDPOINTS:
            raise RequestError(f"It must be one of {', '.join(ENDPOINTS)}")
        return endpoint


def batch_routes(runner: BatchRunner) -> APIRouter:
    router, store = APIRouter(prefix="/v1/batches"), runner.store

    def own(batch_id: str, request: Request) -> JobRecord:
        return find(store, BATCH, batch_id, caller_of(request.scope).tenant)

    @router.post("")
    async def create(request: Request) -> Json:
        body = await read_body(request, BatchRequest)

        def start() -> JobRecord:
            file = find(store, FILE, body.input_file_id, caller_of(request.scope).tenant)
            with using_disk():
                return runner.create(file, body.model_dump())

        return describe_batch(await run_in_threadpool(start))

    @router.get("")
    def list_batches(request: Request) -> Json:
        page, tenant = parse_fields(request.query_params, Page), caller_of(request.scope).tenant
        return page.of([batch for batch in store.records(BATCH) if batch.tenant == tenant], describe_batch)

    @router.get("/{batch_id}")
    def retrieve(batch_id: str, request: Request) -> Json:
        return describe_batch(own(batch_id, request))

    @router.post("/{batch_id}/cancel")
    async def cancel(batch_id: str, request: Request) -> Json:
        await expect_no_fields(request)
        with using_disk():
            return describe_batch(await run_in_threadpool(lambda: runner.cancel(own(batch_id, request))))

    return router
