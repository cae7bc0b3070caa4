"""Keeps connections that send no request from taking the places of those that do."""

import asyncio
import resource

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_SECONDS = 20.0

# Longer than the 5 s for which httpx keeps a connection, and the 60 s of common proxies. The side that
# sends requests should be the one to close, or a request can meet a closing connection.
_KEEP_ALIVE_SECONDS = 75

# The most that macOS grants.
_WANTED_FILES = 10_240


def configure(app: FastAPI, most_connections: int) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=type("Connection", (_Connection,), {"waiting": {}, "most": most_connections}),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        # asyncio accepts this many in each turn of its loop, and they are counted a few turns later.
        backlog=max(1, most_connections // 8),
    )


def make_room_for_connections() -> int:
    """Raises the process's limit on open files, and gives the half of it that connections may take."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files // 2


class _Connection(H11Protocol):
    """uvicorn's own has no time-out for headers, and at its limit it refuses the newcomer."""

    waiting: dict["_Connection", asyncio.TimerHandle]
    """All of the server's that have no request under way, longest waiting first."""
    most: int

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait(HEADER_SECONDS)
        if len(self.connections) > self.most:
            next(iter(self.waiting)).drop()

    def handle_events(self) -> None:
        super().handle_events()
        if self.cycle and not self.cycle.response_complete:
            self._stop_waiting()

    def on_response_complete(self) -> None:
        self._wait(self.timeout_keep_alive + HEADER_SECONDS)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def drop(self) -> None:
        self._stop_waiting()
        self.connections.discard(self)
        self.transport.abort()

    def _wait(self, seconds: float) -> None:
        self._stop_waiting()
        self.waiting[self] = self.loop.call_later(seconds, self.drop)

    def _stop_waiting(self) -> None:
        if timer := self.waiting.pop(self, None):
            timer.cancel()
