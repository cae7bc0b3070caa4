"""Runs the application under uvicorn until a signal asks it to stop."""

import asyncio
import gc
import logging
import os
import socket
import sys
import threading
from contextlib import closing
from types import FrameType

import uvicorn

from reame.batch.background.runner import BatchRunner
from reame.config import Settings
from reame.engine import Engine
from reame.protocol.requests import Defaults
from reame.server import request_log
from reame.server.app import create_app
from reame.server.connections import configure, make_room_for_connections
from reame.server.service import Service

# How long a client has, at shutdown, to read its last bytes or to finish sending its request.
_PATIENCE_SECONDS = 2
# Batches were told to stop when the clients were. One that has not is in the tokenizer, for however long.
_BATCH_SECONDS = 0.5
_EXIT_SECONDS = 0.5

# A thread that builds a large reply gives way to the event loop this often. Python's default is 5 ms, and
# a request needs the interpreter dozens of times.
_SWITCH_SECONDS = 0.0002


def serve(engine: Engine, listener: socket.socket, *, defaults: Defaults, settings: Settings) -> None:
    """Answer requests. Return after SIGINT or SIGTERM, so that the caller can close the engine."""
    request_log.log.setLevel(logging.INFO)
    sys.setswitchinterval(_SWITCH_SECONDS)
    service = Service(engine)
    app = create_app(service, defaults, settings)
    batches: BatchRunner = app.state.batches
    server = _Server(configure(app, make_room_for_connections()), service, batches)
    gc.freeze()  # Or each full collection stops every thread for 0.1 s, to look through the imported modules.
    # Not asyncio.run, which would wait for threads that are tokenising for nobody.
    with batches.running(_BATCH_SECONDS), closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(server.serve([listener]))


def exit_soon() -> None:
    """For when all is stored. Python would wait for threads in the tokenizer, which nothing can stop."""
    timer = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service, batches: BatchRunner) -> None:
        super().__init__(config)
        self._service = service
        self._batches = batches

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own handler raises the signal again afterwards, which would make a clean stop a failure.
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stop()
        self._batches.stop()
        asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._drop_connections)
        await super().shutdown(sockets)

    def _drop_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
