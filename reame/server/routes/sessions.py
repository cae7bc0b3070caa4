"""The routes under /v1/sessions."""

from functools import partial
from typing import Any, Literal

from fastapi import APIRouter

from reame.protocol.replies import Deleted, ReplyObject
from reame.server.auth import Tenant
from reame.server.router import new_router
from reame.server.service import Service
from reame.server.tenant_threads import TenantThreads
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


def session_routes(service: Service) -> APIRouter:
    router, engine = new_router("/v1/sessions"), service.engine
    # Saving and loading wait for their turn at the model, perhaps for minutes. On FastAPI's own threads,
    # enough of them would hold up every other route that needs one.
    transfers = TenantThreads("reame-sessions", _TRANSFER_THREADS)

    @router.post("")
    def create_session(tenant: Tenant) -> SessionObject:
        return SessionObject.of(engine.sessions.create(tenant=tenant))

    @router.get("/{session_id}")
    def describe_session(session_id: str, tenant: Tenant) -> SessionObject:
        return SessionObject.of(engine.sessions.get(session_id, tenant=tenant))

    @router.post("/{session_id}/save")
    async def save_session(session_id: str, tenant: Tenant) -> SessionObject:
        saving = partial(engine.sessions.save, session_id, tenant=tenant)
        return SessionObject.of(await transfers.run(tenant, saving))

    @router.post("/{session_id}/load")
    async def load_session(session_id: str, tenant: Tenant) -> SessionObject:
        """Goes back to the session's last save."""
        loading = partial(engine.sessions.load, session_id, tenant=tenant)
        return SessionObject.of(await service.unless_stopped(transfers.submit(tenant, loading)))

    @router.delete("/{session_id}")
    async def delete_session(session_id: str, tenant: Tenant) -> Deleted:
        await service.storage.run(tenant, partial(engine.sessions.delete, session_id, tenant=tenant))
        return Deleted(id=session_id, object="session.deleted")

    return router
