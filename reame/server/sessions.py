"""The routes under /v1/sessions."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import Any

from fastapi import APIRouter, Request

from reame.engine import Engine
from reame.protocol.exchange import Json
from reame.protocol.wire import expect_no_fields
from reame.server.auth import caller_of
from reame.sessions.sessions import Session

# Enough to overlap one session's wait for the disk with another's for the model.
_TRANSFER_THREADS = 4


def session_routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/v1/sessions")
    # Saving and loading wait for their turn at the model, perhaps for minutes. On the loop's own threads,
    # a few of them would keep every other request from being tokenised.
    transfers = ThreadPoolExecutor(_TRANSFER_THREADS, "reame-sessions")

    async def for_tenant(request: Request, work: Callable[..., Any], *args: str, slow: bool = False) -> Any:
        call = partial(work, *args, tenant=caller_of(request.scope).tenant)
        return await asyncio.get_running_loop().run_in_executor(transfers if slow else None, call)

    @router.post("")
    async def create(request: Request) -> Json:
        await expect_no_fields(request)
        return _describe(await for_tenant(request, engine.sessions.create))

    @router.get("/{session_id}")
    async def retrieve(session_id: str, request: Request) -> Json:
        return _describe(await for_tenant(request, engine.sessions.get, session_id))

    @router.post("/{session_id}/save")
    async def save(session_id: str, request: Request) -> Json:
        await expect_no_fields(request)
        return _describe(await for_tenant(request, engine.sessions.save, session_id, slow=True))

    @router.post("/{session_id}/load")
    async def load(session_id: str, request: Request) -> Json:
        await expect_no_fields(request)
        return _describe(await for_tenant(request, engine.sessions.load, session_id, slow=True))

    @router.delete("/{session_id}")
    async def delete(session_id: str, request: Request) -> Json:
        await for_tenant(request, engine.sessions.delete, session_id)
        return {"id": session_id, "object": "session.deleted", "deleted": True}

    return router


def _describe(session: Session) -> Json:
    return asdict(session) | {
        "object": "session",
        "created_at": int(session.created_at),
        "saved_at": None if session.saved_at is None else int(session.saved_at),
    }
