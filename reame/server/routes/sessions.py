"""The routes under /v1/sessions."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from fastapi import APIRouter

from reame.engine import Engine
from reame.protocol.replies import Deleted, ReplyObject
from reame.server.auth import Tenant
from reame.server.router import new_router
from reame.sessions.sessions import Session

# Enough to overlap one session's wait for the disk with another's for the model.
_TRANSFER_THREADS = 4


class SessionObject(ReplyObject):
    id: str
    created_at: int
    saved_at: int | None
    unsaved_changes: bool
    messages: list[dict[str, Any]]
    tokens: int
    object: Literal["session"] = "session"

    @staticmethod
    def of(session: Session) -> "SessionObject":
        return SessionObject(
            id=session.id,
            created_at=int(session.created_at),
            saved_at=None if session.saved_at is None else int(session.saved_at),
            unsaved_changes=session.unsaved_changes,
            messages=list(session.messages),
            tokens=session.tokens,
        )


def session_routes(engine: Engine) -> APIRouter:
    router = new_router("/v1/sessions")
    # Saving and loading wait for their turn at the model, perhaps for minutes. On FastAPI's own threads,
    # enough of them would hold up every other route that needs one.
    transfers = ThreadPoolExecutor(_TRANSFER_THREADS, "reame-sessions")

    @router.post("")
    def create_session(tenant: Tenant) -> SessionObject:
        return SessionObject.of(engine.sessions.create(tenant=tenant))

    @router.get("/{session_id}")
    def describe_session(session_id: str, tenant: Tenant) -> SessionObject:
        return SessionObject.of(engine.sessions.get(session_id, tenant=tenant))

    @router.post("/{session_id}/save")
    async def save_session(session_id: str, tenant: Tenant) -> SessionObject:
        saving = transfers.submit(engine.sessions.save, session_id, tenant=tenant)
        return SessionObject.of(await asyncio.wrap_future(saving))

    @router.post("/{session_id}/load")
    async def load_session(session_id: str, tenant: Tenant) -> SessionObject:
        """Goes back to the session's last save."""
        loading = transfers.submit(engine.sessions.load, session_id, tenant=tenant)
        return SessionObject.of(await asyncio.wrap_future(loading))

    @router.delete("/{session_id}")
    def delete_session(session_id: str, tenant: Tenant) -> Deleted:
        engine.sessions.delete(session_id, tenant=tenant)
        return Deleted(id=session_id, object="session.deleted")

    return router
