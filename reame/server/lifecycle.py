"""Runs the application under uvicorn until a signal asks it to stop."""

import asyncio
import logging
import socket
from types import FrameType

import uvicorn

from reame.config import Settings
from reame.engine import Engine
from reame.protocol.requests import Defaults
from reame.server import request_log
from reame.server.app import create_app
from reame.server.service import Service

# How long a client has, at shutdown, to read its last bytes or to finish sending its request.
_PATIENCE_SECONDS = 2

# Longer than the 5 s for which httpx keeps a connection, and the 60 s of common proxies. The side that
# sends requests should be the one to close, or a request can meet a closing connection.
_KEEP_ALIVE_SECONDS = 75


def serve(engine: Engine, listener: socket.socket, *, defaults: Defaults, settings: Settings) -> None:
    """Answer requests. Return after SIGINT or SIGTERM, so that the caller can close the engine."""
    request_log.log.setLevel(logging.INFO)
    service = Service(engine)
    app = create_app(service, defaults, settings)
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    with app.state.batches:
        _Server(config, service).run(sockets=[listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own handler raises the signal again afterwards, which would make a clean stop a failure.
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stop()
        asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._drop_connections)
        await super().shutdown(sockets)

    def _drop_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
