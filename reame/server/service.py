"""The life of one generation behind HTTP: submitted, relayed to its client, cancelled when nobody waits."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from reame.engine import Engine
from reame.errors import ReameError, RequestError
from reame.generation import Generation
from reame.reply import Reply, Usage
from reame.server.failures import Failure, Interrupted
from reame.server.metrics import Metrics
from reame.server.replies import ReplyFormat, usage_of
from reame.server.requests import Defaults, GenerationRequest, WarmRequest
from reame.server.streaming import EventStream

Work = Generation | asyncio.Task[Usage]


class Service:
    """Its state belongs to the event loop's thread."""

    def __init__(self, engine: Engine, defaults: Defaults) -> None:
        self.engine = engine
        self.metrics = Metrics(engine)
        self._defaults = defaults
        self._running: set[Work] = set()
        self._stopping = False

    def answer(self, request: GenerationRequest, format_type: type[ReplyFormat]) -> Response:
        include_usage = bool(request.stream_options.include_usage)
        wording = format_type(self.engine.name, self.engine.fingerprint, include_usage)

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            # Tokenising blocks. A refusal is raised here, before any of the response has been sent.
            generation = await asyncio.to_thread(self._submit, request)
            with self._attend(generation, receive):
                if request.stream:
                    await self._relay(generation, wording, EventStream(send))
                else:
                    await JSONResponse(wording.whole(await self._finish(generation)))(scope, receive, send)

        return _Deferred(respond)

    def warm(self, request: WarmRequest) -> Response:
        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            prompt = request.engine_prompt(self._defaults)
            warming = asyncio.create_task(
                self.engine.awarm(prompt, user=request.user, cache_salt=request.cache_salt)
            )
            with self._attend(warming, receive):
                await asyncio.wait([warming])
            if warming.cancelled():
                raise Interrupted
            reply = {"object": "warm", "model": self.engine.name, "usage": usage_of(warming.result())}
            await JSONResponse(reply)(scope, receive, send)

        return _Deferred(respond)

    def stop(self) -> None:
        """Fail the requests that are running, and any that are still on their way in."""
        self._stopping = True
        for work in self._running:
            work.cancel()

    def _submit(self, request: GenerationRequest) -> Generation:
        defaults = self._defaults
        if defaults.system is not None and self._continues_a_chat(request):
            defaults = replace(defaults, system=None)
        submit = self.engine.stream if request.stream else self.engine.submit
        try:
            return submit(request.engine_prompt(defaults), **request.engine_options(defaults))
        except RequestError as error:
            if error.param == "schema":
                error.param = "response_format"
            raise

    def _continues_a_chat(self, request: GenerationRequest) -> bool:
        return request.session is not None and bool(self.engine.sessions.get(request.session).messages)

    @contextmanager
    def _attend(self, work: Work, receive: Receive) -> Iterator[None]:
        """Cancel the work when its client leaves, the server stops, or its handler fails."""

        async def watch() -> None:
            while not self._stopping and (await receive())["type"] != "http.disconnect":
                pass
            work.cancel()

        watcher = asyncio.create_task(watch())
        self._running.add(work)
        try:
            yield
        finally:
            self._running.remove(work)
            watcher.cancel()
            work.cancel()

    async def _relay(self, generation: Generation, wording: ReplyFormat, stream: EventStream) -> None:
        await stream.open(*wording.opening())
        try:
            with stream.heartbeat(wording.piece("")), self.metrics.counting_failure():
                async for text in generation:
                    await stream.write(wording.piece(text))
            last = wording.closing(await self._finish(generation))
        except ReameError as error:
            # The status has gone, and clients take a stream that merely ends for a success.
            last = [Failure.of(error).body()]
        await stream.close(*last)

    async def _finish(self, generation: Generation) -> Reply:
        with self.metrics.counting_failure():
            reply = await generation
        self.metrics.count(reply.finish_reason)
        if reply.finish_reason == "cancelled":
            raise Interrupted
        return reply


class _Deferred(Response):
    """A response that drives the connection itself.

    Starlette's own do not notice a client that leaves while nothing is being written to it.
    """

    def __init__(self, respond: Callable[[Scope, Receive, Send], Awaitable[None]]) -> None:
        super().__init__()
        self._respond = respond

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._respond(scope, receive, send)
