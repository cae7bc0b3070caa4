"""The tokenizer's routes. They take the field names of both llama-server and vLLM."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from reame.errors import RequestError
from reame.protocol.exchange import Json
from reame.protocol.messages import Messages
from reame.protocol.requests import Defaults
from reame.protocol.wire import WireObject, read_body
from reame.server.service import Service
from reame.server.thread_pools import ThreadPools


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


def token_routes(service: Service, defaults: Defaults) -> APIRouter:
    router, engine = APIRouter(), service.engine
    pools = ThreadPools("reame-tokens", threads=1)

    @router.post("/tokenize")
    async def tokenize(request: Request) -> Response:
        body = await read_body(request, TokenizeRequest)
        messages = body.messages and defaults.open(body.messages)
        bos = body.add_special_tokens if body.content is None else body.add_special

        def work() -> Json:
            tokens = engine.tokenize(messages or body.prompt or body.content or "", bos=bos)
            return {"tokens": tokens, "count": len(tokens), "max_model_len": engine.context_length}

        return service.perform(lambda _: pools.run(request.scope, work))

    @router.post("/detokenize")
    async def detokenize(request: Request) -> Response:
        body = await read_body(request, DetokenizeRequest)

        def work() -> Json:
            return dict.fromkeys(["prompt", "content"], engine.detokenize(body.tokens))

        return service.perform(lambda _: pools.run(request.scope, work))

    @router.get("/tokenizer_info")
    def describe() -> Json:
        return (
            dict.fromkeys(["bos_token", "eos_token", "pad_token", "chat_template"])
            | engine.vocabulary.description()
        )

    return router
