"""Has a running server compute the rows."""

import http.client
import json
import logging
import threading
import time
from collections.abc import Iterable
from contextlib import closing

from reame.batch.address import Address
from reame.batch.work import Answer, Answers, Request, answer_concurrently
from reame.errors import ConfigError, GenerationError
from reame.files.rows import Json
from reame.protocol.answer_key import HEADER, AnswerKey

log = logging.getLogger("reame")

_RETRY_SECONDS = 2
# Long enough for a server to be restarted. A night's job should not end for that.
_PATIENCE_SECONDS = 600
_QUEUE_FULL = 429
_AWAY = (502, 503, 504)
_NOT_LET_IN = (401, 403)


class RemoteWorker:
    def __init__(self, url: str, api_key: str | None, parallel: int) -> None:
        self._url = url
        self._address = Address.parse(url, "--server")
        self._root = self._address.path.removesuffix("/v1")
        self._headers = {"Content-Type": "application/json"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key}"
        self._parallel = parallel
        self._ended = threading.Event()
        self._missed = False
        try:
            served = self._send("GET", "/v1/models", is_patient=False).body["data"][0]
            self.name: str = served["id"]
            self.model: str = served["answer_key"]
            self.context: int = served["max_model_len"]
        except (OSError, http.client.HTTPException) as error:
            raise ConfigError(f"Cannot reach {url}: {error}.") from None
        except (LookupError, TypeError):
            raise ConfigError(f"{url} does not answer as this version of Reame does.") from None

    def compute(self, requests: Iterable[Request]) -> Answers:
        self._ended.clear()
        try:
            yield from answer_concurrently(self._answer, requests, self._parallel)
        finally:
            self._ended.set()

    def call(self, method: str, path: str, body: Json | None = None) -> Answer:
        """One request beside the rows, which is not tried again."""
        try:
            return self._send(method, path, body)
        except (OSError, http.client.HTTPException) as error:
            raise GenerationError(f"{self._url} has stopped answering: {error}.") from None

    def _answer(self, request: Request) -> Answer:
        away_since = None
        while not self._ended.is_set():
            try:
                answer = self._send("POST", request.url, request.in_background())
            except (OSError, http.client.HTTPException):
                answer = None
            if answer is None or answer.status in _AWAY:
                away_since = away_since or time.monotonic()
                if time.monotonic() - away_since > _PATIENCE_SECONDS:
                    break
                self._note_absence()
            elif answer.status != _QUEUE_FULL:
                self._missed = False
                return answer
            self._ended.wait(_RETRY_SECONDS)
        raise GenerationError(f"{self._url} has stopped answering.")

    def _note_absence(self) -> None:
        if not self._missed:
            self._missed = True
            log.warning("%s does not answer. Trying for %d minutes.", self._url, _PATIENCE_SECONDS // 60)

    def _send(self, method: str, path: str, body: Json | None = None, *, is_patient: bool = True) -> Answer:
        with closing(self._address.connect()) as connection:
            sent = None if body is None else json.dumps(body)
            connection.request(method, self._root + path, sent, self._headers)
            if is_patient:
                connection.sock.settimeout(None)  # A row waits for as long as the server has other work.
            response = connection.getresponse()
            answer = _read(response.status, response.read())
        if answer.status in _NOT_LET_IN:
            hint = " Give it with --api-key or REAME_API_KEY." if answer.status == 401 else ""
            raise ConfigError(f"{self._url} refuses the job: {answer.error.partition(' Send it')[0]}{hint}")
        key = response.getheader(HEADER)
        if body and key and not AnswerKey.read(key).may_share_a_job_with(AnswerKey.read(self.model)):
            raise GenerationError(
                f"{self._url} now has another model or other settings. Run the command again to start over."
            )
        return answer


def _read(status: int, data: bytes) -> Answer:
    """A proxy in front of the server has error pages of its own."""
    try:
        body = json.loads(data)
        if isinstance(body["object"] if status == 200 else body["error"]["message"], str):
            return Answer(status, body)
    except (ValueError, LookupError, TypeError):
        pass
    message = f"The server answered with HTTP {status}, and not as Reame does."
    return Answer(502 if status == 200 else status, {"error": {"message": message}})
