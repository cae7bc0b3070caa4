"""Every error, in OpenAI's shape. Its clients retry 408, 409, 429 and 5xx, so a lasting fault is a 400."""

from collections.abc import Mapping
from dataclasses import dataclass

from reame.errors import GenerationError, ReameError, RequestError, StorageError
from reame.protocol.replies import ReplyObject


class ShuttingDown(ReameError):
    """A generation was cancelled because the server is stopping."""


class ClientLeft(ReameError):
    """A generation was cancelled because nobody waits for it."""


class QueueFull(ReameError):
    """A tenant has as much running and waiting as it may."""


def too_many_generations(asked: int, max_queue: int) -> RequestError:
    """Not a 429, which would be retried and could never pass."""
    message = (
        f"The request asks for {asked} generations, and the queue holds {max_queue} (max_queue). Split it."
    )
    return RequestError(message, code="too_many_generations")


UNEXPECTED = "The server failed unexpectedly. Its log has the details."

# Busy is not 409: a client would retry by itself, and add its turn after an answer that it has not seen.
_STATUS_OF_CODE: Mapping[str | None, int] = {
    "admin_only": 403,
    "session_not_found": 404,
    "file_not_found": 404,
    "batch_not_found": 404,
    "task_not_found": 404,
    "example_not_found": 404,
    "session_busy": 423,
}


class Error(ReplyObject):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorReply(ReplyObject):
    error: Error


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
            case ClientLeft():  # Only the log sees it. The status is nginx's.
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

    def body(self) -> ErrorReply:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status == 429 else kind
        return ErrorReply(error=Error(message=self.message, type=kind, param=self.param, code=self.code))
