"""Serves an engine from a thread of the test's own process, so that the engine may be scripted."""

import threading
from contextlib import contextmanager

import uvicorn

from reame.config import load_settings
from reame.server import Defaults, listen, url_of
from reame.server.app import create_app
from reame.server.connections import configure
from reame.server.service import Service
from tests.support.server import Server


@contextmanager
def hosting(engine, most_connections=1024, defaults=None, batch_patience=None, **given):
    settings = load_settings({"port": 0, **given})
    app = create_app(Service(engine), defaults or Defaults(), settings)
    web = uvicorn.Server(configure(app, most_connections))
    with listen(settings) as listener, app.state.batches.running(batch_patience):
        server = Server(None, None, url_of(listener), settings.api_key)
        thread = threading.Thread(target=web.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            with server.http, server.client:
                yield server
        finally:
            web.should_exit = True
            thread.join()
