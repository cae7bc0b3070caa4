"""The tokenizer's routes. They take the field names of both llama-server and vLLM."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from reame.errors import RequestError
from reame.protocol.messages import Messages
from reame.protocol.replies import ReplyObject
from reame.protocol.requests import Defaults
from reame.protocol.wire import WireObject
from reame.server.auth import Tenant
from reame.server.router import new_router
from reame.server.service import Service
from reame.server.tenant_threads import TenantThreads


class TokenizeRequest(WireObject):
    prompt: str | None = None
    content: str | None = None
    messages: Messages | None = None
    add_special_tokens: bool = True
    """Goes with `prompt`."""
    add_special: bool = False
    """Goes with `content`."""

    ignored = frozenset({"model"})

    @model_validator(mode="after")
    def _one_of_the_three(self) -> "TokenizeRequest":
        if [self.prompt, self.content, self.messages].count(None) != 2:
            raise RequestError("Give one of 'prompt', 'content' and 'messages'")
        return self


class DetokenizeRequest(WireObject):
    tokens: Annotated[list[int], Field(fail_fast=True)]

    ignored = frozenset({"model"})


class Tokenized(ReplyObject):
    tokens: list[int]
    count: int
    max_model_len: int


class Detokenized(ReplyObject):
    """Both hold the same text."""

    prompt: str
    content: str


class TokenizerInfo(ReplyObject):
    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    chat_template: str | None = None


def token_routes(service: Service, defaults: Defaults) -> APIRouter:
    router, engine = new_router(), service.engine
    threads = TenantThreads("reame-tokens", threads=1)

    @router.post("/tokenize", response_model=Tokenized)
    async def tokenize(body: TokenizeRequest, tenant: Tenant, request: Request) -> Response:
        messages = body.messages and defaults.with_system(body.messages)
        bos = body.add_special_tokens if body.content is None else body.add_special

        def work() -> Response:
            tokens = engine.tokenize(messages or body.prompt or body.content or "", bos=bos)
            reply = Tokenized(tokens=tokens, count=len(tokens), max_model_len=engine.context_length)
            return Response(reply.model_dump_json(), media_type="application/json")

        return await service.perform(request, lambda _: threads.run(tenant, work))

    @router.post("/detokenize")
    async def detokenize(body: DetokenizeRequest, tenant: Tenant, request: Request) -> Detokenized:
        work = partial(engine.detokenize, body.tokens)
        text = await service.perform(request, lambda _: threads.run(tenant, work))
        return Detokenized(prompt=text, content=text)

    @router.get("/tokenizer_info")
    def describe_tokenizer() -> TokenizerInfo:
        return TokenizerInfo(**engine.vocabulary.description())

    return router
