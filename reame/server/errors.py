"""Answers every exception in OpenAI's shape."""

from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from reame.errors import ReameError
from reame.protocol.failures import ClientLeft, Failure
from reame.protocol.wire import explain

# These are not bugs. Starlette logs only what falls through to the handler of Exception.
_EXPECTED = (ReameError, HTTPException, ClientDisconnect, RequestValidationError)

# A place is free as soon as any one generation ends, and a refusal costs the server next to nothing.
_RETRY_SECONDS = 5


def add_error_handlers(app: FastAPI) -> None:
    for error_type in (*_EXPECTED, Exception):
        app.add_exception_handler(error_type, _handle_error)
    app.add_exception_handler(404, _handle_unknown_path)


def error_response(failure: Failure, headers: Mapping[str, str] | None = None) -> JSONResponse:
    retry = {"Retry-After": str(_RETRY_SECONDS)} if failure.status == 429 else {}
    return JSONResponse(failure.body().model_dump(), failure.status, {**retry, **(headers or {})})


async def _handle_error(request: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return error_response(Failure(error.status_code, error.detail), error.headers)
        case ClientDisconnect():
            error = ClientLeft()
        case RequestValidationError():  # Its path starts with "query" or "path".
            first = error.errors()[0]
            error = explain(first | {"loc": first["loc"][1:]})
    return error_response(Failure.of(error))


async def _handle_unknown_path(request: Request, error: Exception) -> JSONResponse:
    message = (
        f"Nothing is served at {request.scope['path']}. "
        "Use /v1/chat/completions, /v1/completions or /v1/models; a client's base URL ends in /v1."
    )
    return error_response(Failure(404, message, code="unknown_url"))
