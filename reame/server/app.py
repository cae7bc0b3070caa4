"""The application: its guards, and the list of its routes."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware import Middleware

from reame.batch.background.runner import BatchRunner
from reame.config import Settings
from reame.protocol.answer_key import AnswerKey
from reame.protocol.requests import Defaults
from reame.server import openapi
from reame.server.auth import BearerAuth
from reame.server.dashboard import dashboard_routes
from reame.server.errors import add_error_handlers
from reame.server.keyed_answers import KeyedAnswers
from reame.server.keys import Keys
from reame.server.known_sites import KnownSitesOnly
from reame.server.request_log import RequestLog
from reame.server.routes.batches import batch_routes
from reame.server.routes.embeddings import embedding_routes
from reame.server.routes.files import file_routes
from reame.server.routes.generation import generation_routes
from reame.server.routes.memory import memory_routes
from reame.server.routes.sessions import session_routes
from reame.server.routes.status import status_routes
from reame.server.routes.tasks import task_routes
from reame.server.routes.tokens import token_routes
from reame.server.service import Service
from reame.server.shares import TenantShares


def create_app(service: Service, defaults: Defaults, settings: Settings) -> FastAPI:
    """Serve it within `app.state.batches.running()`, which resumes the unfinished batches and stops them."""
    answer_key = str(AnswerKey.of(service.engine, defaults))
    # The outermost comes first. A browser asks about CORS without its key.
    guards = [
        Middleware(RequestLog),
        Middleware(KnownSitesOnly, settings),
        Middleware(BearerAuth, Keys(settings)),
        Middleware(TenantShares),
        Middleware(KeyedAnswers, answer_key),
    ]
    # /openapi.json is among the status routes. FastAPI's own pages would load scripts from another site.
    app = FastAPI(
        title="Reame",
        version=version("reame"),
        openapi_url=None,
        middleware=guards,
        responses=openapi.errors(),
    )
    add_error_handlers(app)
    app.state.service = service
    app.state.batches = batches = BatchRunner(service.engine, service.metrics.accounts, defaults, settings)
    for routes in (
        generation_routes(service, defaults),
        memory_routes(service, defaults),
        session_routes(service),
        task_routes(service),
        file_routes(service, batches),
        batch_routes(batches),
        embedding_routes(service),
        token_routes(service, defaults),
        status_routes(service, answer_key),
        dashboard_routes(service.engine),
    ):
        app.include_router(routes)
    return app
