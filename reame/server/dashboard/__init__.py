"""The page at `/`, and the figures that it shows. The page holds no data, so it needs no key."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Request
from starlette.responses import HTMLResponse

from reame.counters.activity import RequestCost
from reame.engine import Engine
from reame.protocol.replies import ReplyObject
from reame.server.auth import caller_of
from reame.server.router import new_router

_CACHE_SIZES = ("cells_used", "cells_total", "ram_cache_bytes", "disk_cache_bytes")


class ActivityObject(ReplyObject):
    object: Literal["activity"] = "activity"
    model: str
    requests: int
    saved_seconds: float
    total: RequestCost
    latest: list[RequestCost]
    caches: dict[str, int] | None


def dashboard_routes(engine: Engine) -> APIRouter:
    router = new_router()

    @router.get("/", response_class=HTMLResponse)
    def show_dashboard() -> HTMLResponse:
        page, policy = _page()
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    @router.get("/v1/activity")
    def read_activity(request: Request) -> ActivityObject:
        """The dashboard's figures."""
        caller, stats = caller_of(request.scope), engine.stats()
        activity = engine.activity(caller.tenant)
        return ActivityObject(
            model=engine.name,
            requests=activity.savings.requests,
            saved_seconds=activity.savings.saved_seconds,
            total=activity.total,
            latest=list(activity.latest),
            # The caches are shared, so their sizes would tell one tenant of the others.
            caches={name: getattr(stats, name) for name in _CACHE_SIZES} if caller.admin else None,
        )

    return router


@cache
def _page() -> tuple[str, str]:
    """The page, and a policy under which only its own script runs, and nothing is sent elsewhere."""
    page, style, script = (
        files(__name__).joinpath(f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    page = page.replace("<style></style>", f"<style>{style}</style>")
    page = page.replace("<script></script>", f"<script>{script}</script>")
    return page, (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
