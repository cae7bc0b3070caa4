"""The caller's handle on a running request."""

import asyncio
import copy
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, cast

from reame.errors import ReameError
from reame.reply import Piece, Reply, parsed_as


class Generation:
    """Iterate over it for text as it comes, with `for` or `async for`; call `result()` or await it for
    the whole reply. As a context manager it cancels the request on the way out."""

    def __init__(
        self, feed: "Feed", cancel: Callable[[], None], engine: object = None, schema: object = None
    ) -> None:
        self._feed = feed
        self._cancel = cancel
        self._engine = engine
        self._schema = schema

    def bound_to(self, engine: object, schema: object) -> "Generation":
        """A handle on the same request for a caller. It keeps the `engine` from being collected, and so
        closed, under the request. If the `schema` is a pydantic model, the reply is parsed as one."""
        return Generation(self._feed, self._cancel, engine, schema)

    def cancel(self) -> None:
        """Stops the request, whose reply then has the `finish_reason` "cancelled". Returns at once."""
        self._cancel()

    @property
    def failed(self) -> bool:
        return isinstance(self._feed.outcome, ReameError)

    def when_done(self, call: Callable[[Reply | ReameError], None]) -> None:
        """`call` may run on the engine's own thread, and so must not wait for the engine."""
        self._feed.when_done(call)

    def result(self) -> Reply:
        self._feed.wait(past=None)
        return self._reply()

    def __await__(self) -> Generator[Any, None, Reply]:
        yield from self._feed.wait_async(past=None).__await__()
        return self._reply()

    def _reply(self) -> Reply:
        reply = self._feed.reply()
        return parsed_as(reply, self._schema) if isinstance(self._schema, type) else reply

    def __iter__(self) -> Iterator[str]:
        return (piece.text for piece in self.pieces() if piece.text)

    def __aiter__(self) -> AsyncIterator[str]:
        return (piece.text async for piece in self.pieces() if piece.text)

    def pieces(self) -> "Pieces":
        """The text together with all that comes beside it, for `for` or `async for`."""
        return Pieces(self._feed, self._engine)

    def __enter__(self) -> "Generation":
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()


class Pieces:
    """A reader that falls behind gets all that it has missed as one piece."""

    def __init__(self, feed: "Feed", engine: object) -> None:
        self._feed = feed
        self._engine = engine  # The caller may keep nothing else.

    def __iter__(self) -> Iterator[Piece]:
        feed, taken = self._feed, 0
        while pieces := feed.wait(past=taken):
            taken += len(pieces)
            yield Piece.join(pieces)
        feed.reply()

    async def __aiter__(self) -> AsyncIterator[Piece]:
        feed, taken = self._feed, 0
        while pieces := await feed.wait_async(past=taken):
            taken += len(pieces)
            yield Piece.join(pieces)
        feed.reply()


class Feed:
    """Carries a request's text and outcome from the engine's thread to threads and event loops."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._pieces: list[Piece] = []
        self.outcome: Reply | ReameError | None = None
        self._sleepers: list[asyncio.Future[None]] = []
        self._callbacks: list[Callable[[Reply | ReameError], None]] = []

    def write(self, piece: Piece, outcome: Reply | ReameError | None = None) -> None:
        """An `outcome` ends the feed."""
        with self._changed:
            if piece:
                self._pieces.append(piece)
            self.outcome = outcome
            self._changed.notify_all()
            for sleeper in self._sleepers:
                with suppress(RuntimeError):  # Its loop has closed.
                    sleeper.get_loop().call_soon_threadsafe(_wake, sleeper)
            self._sleepers.clear()
        while outcome is not None and self._callbacks:
            self._callbacks.pop(0)(outcome)

    def when_done(self, call: Callable[[Reply | ReameError], None]) -> None:
        with self._changed:
            if self.outcome is None:
                self._callbacks.append(call)
                return
        call(self.outcome)

    def wait(self, past: int | None) -> list[Piece]:
        """The pieces after the first `past`, once there are any or it has ended. None waits for the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready(past))
            return self._pieces[past:]

    async def wait_async(self, past: int | None) -> list[Piece]:
        while True:
            with self._changed:
                if self._ready(past):
                    return self._pieces[past:]
                sleeper = asyncio.get_running_loop().create_future()
                self._sleepers.append(sleeper)
            await sleeper

    def reply(self) -> Reply:
        """Only once it has ended."""
        if isinstance(self.outcome, ReameError):
            raise copy.copy(self.outcome)  # Each reader gets a traceback of its own.
        return cast(Reply, self.outcome)

    def _ready(self, past: int | None) -> bool:
        return self.outcome is not None or (past is not None and len(self._pieces) > past)


def _wake(sleeper: "asyncio.Future[None]") -> None:
    if not sleeper.done():
        sleeper.set_result(None)
