"""The routes that add to what the engine remembers, and erase from it."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import Literal

from fastapi import APIRouter, Request

from reame.protocol.replies import CompletionUsage, ReplyObject
from reame.protocol.requests import Defaults, ForgetRequest, WarmRequest
from reame.server.admission import RequestMeter
from reame.server.auth import Tenant, caller_of, require_admin
from reame.server.router import new_router
from reame.server.service import Service


class Warmed(ReplyObject):
    object: Literal["warm"] = "warm"
    model: str
    usage: CompletionUsage


class Forgotten(ReplyObject):
    object: Literal["forget"] = "forget"
    erased: dict[str, int]


def memory_routes(service: Service, defaults: Defaults) -> APIRouter:
    router, engine = new_router("/v1"), service.engine
    # The model warms one prompt at a time. More at once would only fill the shared threads that tokenise.
    turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @router.post("/warm")
    async def warm_prefix(body: WarmRequest, tenant: Tenant, request: Request) -> Warmed:
        """Computes a prefix ahead of time."""
        if body.public:
            require_admin(request.scope, "Warming a public prefix", "public")

        async def work(meter: RequestMeter) -> Warmed:
            prompt, options = body.engine_prompt(defaults), body.engine_options(defaults)
            async with turns[tenant]:
                usage = await engine.awarm(prompt, public=body.public, tenant=tenant, **options)
            meter.spend(usage.prompt_tokens, usage.cached_tokens)
            return Warmed(model=engine.name, usage=CompletionUsage.of(usage))

        return await service.perform(request, work)

    @router.post("/forget")
    async def forget_user(body: ForgetRequest, request: Request) -> Forgotten:
        """Erases what a user has left."""
        # The tag is in the body because it may be someone's address, and proxies log URLs.
        caller = caller_of(request.scope)
        erasing = partial(engine.forget, body.tag, tenant=None if caller.admin else caller.tenant)
        return Forgotten(erased=await service.storage.run(caller.tenant, erasing))

    return router
