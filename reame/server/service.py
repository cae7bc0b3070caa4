"""The life of a request's work behind HTTP: admitted, relayed to its client, cancelled when nobody waits."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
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
from reame.reply import Piece, Reply
from reame.request.messages import FinishReason
from reame.server.admission import Admission, RequestMeter
from reame.server.auth import caller_of
from reame.server.streaming import EventStream, encode
from reame.server.tenant_threads import TenantThreads

Cancellable = Generation | asyncio.Future[Any]
Result = TypeVar("Result")

# Enough for a short request to get past a long document and a schema that is being compiled.
_STARTING_THREADS = 4
# They hold the interpreter, so more would only take it from everyone else.
_BUILDING_THREADS = 1
# Of the 40 on which FastAPI runs the routes that are not async.
_SHARED_THREADS = 4
# The event loop words so many log probabilities in about a millisecond.
_FEW_SCORES = 256


class Service:
    """Its state belongs to the event loop's thread."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.metrics = Metrics(engine.stats, get_args(FinishReason))
        self.admission = Admission(self.metrics)
        self._running: set[Cancellable] = set()
        self._stopping = False
        self._threads = TenantThreads("reame-start", _STARTING_THREADS)
        self._builders = TenantThreads("reame-build", _BUILDING_THREADS)
        self._shared: dict[str, asyncio.Semaphore] = defaultdict(partial(asyncio.Semaphore, _SHARED_THREADS))
        self.storage = TenantThreads("reame-storage", threads=1)
        """For storing and erasing, which wait for the disk."""

    def answer(self, exchange: Exchange) -> Response:
        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            with self.admission.admit(scope, exchange.generations) as meter, exchange.renaming_fields():
                # A refusal is raised here, before any of the response has been sent.
                async with self._started(exchange, scope, receive) as generations:
                    if exchange.stream:
                        await self._relay(exchange, generations, meter, scope, EventStream(send))
                        return
                    replies = await _all(
                        [self._finish(exchange, *each, meter) for each in enumerate(generations)]
                    )
                    is_small = sum(_scores(reply.piece) for reply in replies) <= _FEW_SCORES
                    await self.json(exchange.whole_json(replies), is_small=is_small)(scope, receive, send)

        return _Deferred(respond)

    def json(self, parts: Iterator[str], *, is_small: bool) -> Response:
        """A large reply is built beside the event loop, one part at a time, as its client reads it."""
        if is_small:
            return Response("".join(parts), media_type="application/json")
        return _Deferred(partial(self._send_parts, parts))

    async def perform(self, request: Request, work: Callable[[RequestMeter], Awaitable[Result]]) -> Result:
        """For work that takes time and is no exchange. It is cancelled when its client leaves."""
        with self.admission.admit(request.scope) as meter:
            return await self._attended(work(meter), request.receive)

    async def build(self, scope: Scope, work: Callable[[], Result]) -> Result:
        """For parsing or wording something that is too large for the event loop."""
        return await self.unless_stopped(self._builders.submit(caller_of(scope).tenant, work))

    async def unless_stopped(self, work: Future[Result]) -> Result:
        """Waits for a thread's work, which is left behind if the server stops."""
        waiting = asyncio.wrap_future(work)
        self._running.add(waiting)
        try:
            if not self._stopping:
                await asyncio.wait([waiting])
        finally:
            self._running.discard(waiting)
            waiting.cancel()
        if waiting.cancelled():
            raise ShuttingDown
        return waiting.result()

    @asynccontextmanager
    async def shared_thread(self, scope: Scope) -> AsyncIterator[None]:
        """Waits until the caller may take one of the threads that all tenants share."""
        async with self._shared[caller_of(scope).tenant]:
            if self._stopping:
                raise ShuttingDown
            yield

    def stop(self) -> None:
        """Fail the requests that are running, and any that are still on their way in."""
        self._stopping = True
        for work in self._running:
            work.cancel()

    def _interruption(self) -> ReameError:
        return ShuttingDown() if self._stopping else ClientLeft()

    async def _attended(self, work: Awaitable[Result], receive: Receive) -> Result:
        task = asyncio.ensure_future(work)
        with self._cancelling([task], receive):
            await asyncio.wait([task])
        if task.cancelled():
            raise self._interruption()
        return task.result()

    @asynccontextmanager
    async def _started(
        self, exchange: Exchange, scope: Scope, receive: Receive
    ) -> AsyncIterator[list[Generation]]:
        """Tokenising cannot be interrupted. If nobody waits for it, its thread cleans up afterwards."""
        generations: list[Generation] = []

        def clean_up(_: object) -> None:
            for generation in generations:
                generation.cancel()
            with suppress(ReameError):  # The engine may have closed.
                exchange.clean_up()

        starting = self._threads.submit(caller_of(scope).tenant, partial(exchange.start, generations))
        try:
            await self._attended(asyncio.wrap_future(starting), receive)
            with self._cancelling(generations, receive):
                yield generations
        finally:
            starting.add_done_callback(clean_up)

    async def _send_parts(self, parts: Iterator[str], scope: Scope, _: Receive, send: Send) -> None:
        headers = [(b"content-type", b"application/json")]
        part = await self.build(scope, partial(next, parts, ""))
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        with suppress(ShuttingDown):  # The body stays unfinished, which clients notice.
            while part:
                await send({"type": "http.response.body", "body": part.encode(), "more_body": True})
                part = await self.build(scope, partial(next, parts, ""))
            await send({"type": "http.response.body"})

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
        self,
        exchange: Exchange,
        generations: Sequence[Generation],
        meter: RequestMeter,
        scope: Scope,
        stream: EventStream,
    ) -> None:
        def word(index: int, piece: Piece) -> bytes:
            return encode(exchange.piece(index, piece))

        async def relay_one(index: int, generation: Generation) -> Reply:
            with self.metrics.counting_failure():
                async for piece in generation.pieces():
                    meter.first_token()
                    wording = partial(word, index, piece)
                    is_small = _scores(piece) <= _FEW_SCORES
                    await stream.send(wording() if is_small else await self.build(scope, wording))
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


def _scores(piece: Piece) -> int:
    return piece.logprobs.tokens.size + piece.logprobs.top_tokens.size if piece.logprobs else 0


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
