"""The life of a request's work behind HTTP: admitted, relayed to its client, cancelled when nobody waits."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from reame.counters.metrics import Metrics
from reame.engine import Engine
from reame.errors import ReameError
from reame.generation import Generation
from reame.protocol.exchange import Exchange
from reame.protocol.failures import ClientLeft, Failure, ShuttingDown
from reame.reply import Reply
from reame.request.messages import FinishReason
from reame.server.admission import Admission, RequestMeter
from reame.server.auth import caller_of
from reame.server.streaming import EventStream
from reame.server.tenant_threads import TenantThreads

Cancellable = Generation | asyncio.Task[Any]
Result = TypeVar("Result")

# Enough for a short request to get past a long document and a schema that is being compiled.
_STARTING_THREADS = 4


class Service:
    """Its state belongs to the event loop's thread."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.metrics = Metrics(engine.stats, get_args(FinishReason))
        self.admission = Admission(self.metrics)
        self._running: set[Cancellable] = set()
        self._stopping = False
        self._threads = TenantThreads("reame-start", _STARTING_THREADS)

    def answer(self, exchange: Exchange) -> Response:
        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            generations: list[Generation] = []
            try:
                with self.admission.admit(scope, exchange.generations) as meter, exchange.renaming_fields():
                    # Tokenising blocks. A refusal is raised here, before any of the response has been sent.
                    await self._threads.run(caller_of(scope).tenant, lambda: exchange.start(generations))
                    with self._cancelling(generations, receive):
                        if exchange.stream:
                            await self._relay(exchange, generations, meter, EventStream(send))
                            return
                        replies = await _all(
                            [self._finish(exchange, *each, meter) for each in enumerate(generations)]
                        )
                whole = exchange.whole(replies).model_dump_json()
                await Response(whole, media_type="application/json")(scope, receive, send)
            finally:
                for generation in generations:
                    generation.cancel()
                exchange.clean_up()

        return _Deferred(respond)

    async def perform(self, request: Request, work: Callable[[RequestMeter], Awaitable[Result]]) -> Result:
        """For work that takes time and is no exchange. It is cancelled when its client leaves."""
        with self.admission.admit(request.scope) as meter:
            task = asyncio.ensure_future(work(meter))
            with self._cancelling([task], request.receive):
                await asyncio.wait([task])
        if task.cancelled():
            raise self._interruption()
        return task.result()

    def stop(self) -> None:
        """Fail the requests that are running, and any that are still on their way in."""
        self._stopping = True
        for work in self._running:
            work.cancel()

    def _interruption(self) -> ReameError:
        return ShuttingDown() if self._stopping else ClientLeft()

    @contextmanager
    def _cancelling(self, works: Sequence[Cancellable], receive: Receive) -> Iterator[None]:
        """Cancel the work when its client leaves, the server stops, or its handler fails."""

        def cancel() -> None:
            for work in works:
                work.cancel()

        async def watch() -> None:
            while not self._stopping and (await receive())["type"] != "http.disconnect":
                pass
            cancel()

        watcher = asyncio.create_task(watch())
        self._running.update(works)
        try:
            yield
        finally:
            self._running.difference_update(works)
            watcher.cancel()
            cancel()

    async def _relay(
        self, exchange: Exchange, generations: Sequence[Generation], meter: RequestMeter, stream: EventStream
    ) -> None:
        async def relay_one(index: int, generation: Generation) -> Reply:
            with self.metrics.counting_failure():
                async for piece in generation.pieces():
                    meter.first_token()
                    await stream.write(*exchange.piece(index, piece))
            reply = await self._finish(exchange, index, generation, meter)
            await stream.write(*exchange.finish(index, reply))
            return reply

        await stream.open(*exchange.opening())
        try:
            with stream.heartbeat(exchange.heartbeat), exchange.renaming_fields():
                last = exchange.closing(await _all([relay_one(*each) for each in enumerate(generations)]))
        except ReameError as error:
            # The status has gone, and clients take a stream that merely ends for a success.
            last = [exchange.failure(Failure.of(error))]
        await stream.close(*last)

    async def _finish(
        self, exchange: Exchange, index: int, generation: Generation, meter: RequestMeter
    ) -> Reply:
        with self.metrics.counting_failure():
            reply = await generation
        meter.record(reply, counts_prompt=index % exchange.per_prompt == 0)
        if reply.finish_reason == "cancelled":
            raise self._interruption()
        return reply


async def _all(steps: Sequence[Awaitable[Result]]) -> list[Result]:
    """Waits for every step before it raises for any, so that all their work is counted."""
    results: list[Any] = await asyncio.gather(*steps, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


class _Deferred(Response):
    """A response that drives the connection itself.

    Starlette's own do not notice a client that leaves while nothing is being written to it.
    """

    def __init__(self, respond: Callable[[Scope, Receive, Send], Awaitable[None]]) -> None:
        super().__init__()
        self._respond = respond

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._respond(scope, receive, send)
