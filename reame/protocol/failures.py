"""Every error, in OpenAI's shape. Its clients retry 408, 409, 429 and 5xx, so a lasting fault is a 400."""

from collections.abc import Mapping
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from reame.errors import GenerationError, ReameError, RequestError, StorageError


class ShuttingDown(ReameError):
    """A generation was cancelled because the server is stopping."""


class ClientLeft(ReameError):
    """A generation was cancelled because nobody waits for it."""


class QueueFull(ReameError):
    """A tenant has as much running and waiting as it may."""


EXPECTED = (ReameError, HTTPException, ClientDisconnect)
"""The exceptions that are not bugs, and so are answered without being logged."""

UNEXPECTED = "The server failed unexpectedly. Its log has the details."

# Busy is not 409: a client would retry by itself, and add its turn after an answer that it has not seen.
_STATUS_OF_CODE: Mapping[str | None, int] = {
    "admin_only": 403,
    "session_not_found": 404,
    "file_not_found": 404,
    "batch_not_found": 404,
    "session_busy": 423,
}

# A place is free as soon as any one generation ends, and a refusal costs the server next to nothing.
_RETRY_SECONDS = 5


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    param: str | None = None
    code: str | None = None

    @staticmethod
    def of(error: Exception) -> "Failure":
        match error:
            case RequestError():
                return Failure(_STATUS_OF_CODE.get(error.code, 400), str(error), error.param, error.code)
            case HTTPException():
                return Failure(error.status_code, error.detail)
            case ClientDisconnect() | ClientLeft():  # Only the log sees it. The status is nginx's.
                return Failure(499, "The connection closed before the request was complete.")
            case QueueFull():
                return Failure(429, str(error), code="queue_full")
            case ShuttingDown():
                return Failure(503, "The server is shutting down.", code="shutting_down")
            case GenerationError():
                return Failure(500, str(error), code="generation_failed")
            case StorageError():
                return Failure(500, str(error), code="storage_failed")
            case ReameError():
                return Failure(500, str(error))
        return Failure(500, UNEXPECTED)

    def body(self) -> dict[str, object]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status == 429 else kind
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    def response(self, headers: Mapping[str, str] | None = None) -> JSONResponse:
        retry = {"Retry-After": str(_RETRY_SECONDS)} if self.status == 429 else {}
        return JSONResponse(self.body(), self.status, {**retry, **(headers or {})})


async def handle_error(request: Request, error: Exception) -> JSONResponse:
    headers = error.headers if isinstance(error, HTTPException) else None
    return Failure.of(error).response(headers)


async def handle_unknown_path(request: Request, error: Exception) -> JSONResponse:
    message = (
        f"Nothing is served at {request.scope['path']}. "
        "Use /v1/chat/completions, /v1/completions or /v1/models; a client's base URL ends in /v1."
    )
    return Failure(404, message, code="unknown_url").response()
