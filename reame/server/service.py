"""The life of a request's work behind HTTP: admitted, relayed to its client, cancelled when nobody waits."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, get_args

from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from reame.counters.metrics import Metrics
from reame.engine import Engine
from reame.errors import ReameError, RequestError
from reame.generation import Generation
from reame.protocol.exchange import Exchange, Json
from reame.protocol.failures import ClientLeft, Failure, ShuttingDown
from reame.reply import Reply
from reame.request.messages import FinishReason
from reame.server.admission import Admission, Ticket
from reame.server.streaming import EventStream
from reame.server.thread_pools import ThreadPools

Work = Generation | asyncio.Task[Any]
Result = TypeVar("Result")

# Enough for a short request to get past a long document and a schema that is being compiled.
_STARTING_THREADS = 4


class Service:
    """Its state belongs to the event loop's thread."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.metrics = Metrics(engine.stats, get_args(FinishReason))
        self.admission = Admission(self.metrics)
        self._running: set[Work] = set()
        self._stopping = False
        self._pools = ThreadPools("reame-start", _STARTING_THREADS)

    def answer(self, exchange: Exchange) -> Response:
        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            generations: list[Generation] = []
            try:
                with self.admission.admit(scope, exchange.generations) as ticket, in_its_own_words(exchange):
                    # Tokenising blocks. A refusal is raised here, before any of the response has been sent.
                    await self._pools.run(scope, lambda: exchange.start(generations))
                    with self._attend(generations, receive):
                        if exchange.stream:
                            await self._relay(exchange, generations, ticket, EventStream(send))
                            return
                        replies = await _all(
                            [self._finish(exchange, *each, ticket) for each in enumerate(generations)]
                        )
                await JSONResponse(exchange.whole(replies))(scope, receive, send)
            finally:
                for generation in generations:
                    generation.cancel()
                exchange.clean_up()

        return _Deferred(respond)

    def perform(self, work: Callable[[Ticket], Awaitable[Json]]) -> Response:
        """For work that takes time and generates nothing."""

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            with self.admission.admit(scope) as ticket:
                task = asyncio.ensure_future(work(ticket))
                with self._attend([task], receive):
                    await asyncio.wait([task])
            if task.cancelled():
                raise self._interruption()
            await JSONResponse(task.result())(scope, receive, send)

        return _Deferred(respond)

    def stop(self) -> None:
        """Fail the requests that are running, and any that are still on their way in."""
        self._stopping = True
        for work in self._running:
            work.cancel()

    def _interruption(self) -> ReameError:
        return ShuttingDown() if self._stopping else ClientLeft()

    @contextmanager
    def _attend(self, works: Sequence[Work], receive: Receive) -> Iterator[None]:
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
        self, exchange: Exchange, generations: Sequence[Generation], ticket: Ticket, stream: EventStream
    ) -> None:
        async def relay_one(index: int, generation: Generation) -> Reply:
            with self.metrics.counting_failure():
                async for piece in generation.pieces():
                    ticket.first_token()
                    await stream.write(*exchange.piece(index, piece))
            reply = await self._finish(exchange, index, generation, ticket)
            await stream.write(*exchange.finish(index, reply))
            return reply

        await stream.open(*exchange.opening())
        try:
            with stream.heartbeat(exchange.heartbeat), in_its_own_words(exchange):
                last = exchange.closing(await _all([relay_one(*each) for each in enumerate(generations)]))
        except ReameError as error:
            # The status has gone, and clients take a stream that merely ends for a success.
            last = [exchange.failure(Failure.of(error))]
        await stream.close(*last)

    async def _finish(self, exchange: Exchange, index: int, generation: Generation, ticket: Ticket) -> Reply:
        with self.metrics.counting_failure():
            reply = await generation
        ticket.record(reply, counts_prompt=index % exchange.per_prompt == 0)
        if reply.finish_reason == "cancelled":
            raise self._interruption()
        return reply


@contextmanager
def in_its_own_words(exchange: Exchange) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        error.param = exchange.field_names.get(error.param, error.param)
        raise


async def _all(jobs: Sequence[Awaitable[Result]]) -> list[Result]:
    """Waits for every job before it raises for any, so that all their work is counted."""
    results: list[Any] = await asyncio.gather(*jobs, return_exceptions=True)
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
