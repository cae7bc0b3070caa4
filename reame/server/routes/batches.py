"""The routes under /v1/batches."""

from typing import Annotated

from fastapi import APIRouter, Query

from reame.batch.background.records import BATCH, FILE, describe_batch, find, find_all, using_disk
from reame.batch.background.runner import BatchRunner
from reame.protocol.batches import BatchObject, BatchRequest
from reame.protocol.pages import Page, PageQuery
from reame.server.auth import Tenant
from reame.server.router import new_router


def batch_routes(runner: BatchRunner) -> APIRouter:
    router, store = new_router("/v1/batches"), runner.store

    @router.post("")
    def start_batch(body: BatchRequest, tenant: Tenant) -> BatchObject:
        file = find(store, FILE, body.input_file_id, tenant)
        with using_disk():
            return describe_batch(runner.create(file, body))

    @router.get("")
    def list_batches(query: Annotated[PageQuery, Query()], tenant: Tenant) -> Page[BatchObject]:
        return query.page(find_all(store, BATCH, tenant), describe_batch)

    @router.get("/{batch_id}")
    def retrieve_batch(batch_id: str, tenant: Tenant) -> BatchObject:
        return describe_batch(find(store, BATCH, batch_id, tenant))

    @router.post("/{batch_id}/cancel")
    def cancel_batch(batch_id: str, tenant: Tenant) -> BatchObject:
        with using_disk():
            return describe_batch(runner.cancel(find(store, BATCH, batch_id, tenant)))

    return router
