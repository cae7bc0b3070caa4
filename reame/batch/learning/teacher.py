"""Puts questions to another OpenAI-compatible server. Whatever goes wrong there costs only that answer."""

import http.client
import json
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from reame.batch.address import Address
from reame.batch.work import Answer, Answers, Request, answer_concurrently
from reame.errors import ConfigError
from reame.files.rows import Json, listed

_PARALLEL = 2  # Twice as many are under way.
_MOST_REPLY_BYTES = 1 << 20
_SHOWN_CHARACTERS = 200
_RETRY_SECONDS = 1
_MOST_TRIES = 3
# Every request under way may fail for one cause. A failure of the next one too shows that it lasts.
_MOST_FAILURES = 5
_BUSY = 429
_HOPELESS = (401, 402, 403, 404, 405)
_REFUSED = (400, 422)
_UNREACHED, _LATE = 503, 504
# Some servers refuse these. The system message says the same in words.
_REFINEMENTS = ("response_format", "temperature")


@dataclass(frozen=True)
class TeacherFlags:
    url: str
    model: str | None
    key: str | None = field(repr=False)
    seconds: float


class Teacher:
    def __init__(self, flags: TeacherFlags) -> None:
        self._flags = flags
        self._address = Address.parse(flags.url, "--teacher")
        self._root = self._address.path.removesuffix("/chat/completions") or "/v1"
        self._headers = {"Content-Type": "application/json"}
        if key := (flags.key or "").strip():
            if not (key.isascii() and key.isprintable()):
                raise ConfigError("The teacher's key has characters that no key has.")
            self._headers["Authorization"] = f"Bearer {key}"
        self._model = flags.model
        self._is_plain = False
        self._failures = 0
        self.name = flags.model or flags.url
        self.asked = 0
        self.given_up = ""
        """Why it is not asked any more."""

    def choose_model(self) -> None:
        """Takes the server's only one, where none is named."""
        if self._model is None:
            with suppress(LookupError, TypeError):
                names = [str(each["id"]) for each in self._exchange("/models", None, 10)[0].body["data"]]
                names = [name for name in names if not name.startswith("task:")]
                if len(names) > 1:
                    raise ConfigError(
                        f"Name the teacher's model with --teacher-model, such as {listed(names[:5])}."
                    )
                self._model = names[0]

    def ask(self, questions: Iterable[Request]) -> Answers:
        """An answer's body has the reply's "content"."""
        with closing(answer_concurrently(self._answer, questions, _PARALLEL)) as answers:
            for question, answer in answers:
                if answer.status in _HOPELESS or self._failures >= _MOST_FAILURES:
                    self.given_up = self.given_up or answer.error
                yield question, answer

    def _answer(self, question: Request) -> Answer:
        if self.given_up:
            return _failure(_UNREACHED, self.given_up)
        self.asked += 1
        deadline, tries = time.monotonic() + self._flags.seconds, 0
        while True:
            answer, pause = self._try(question.body)
            tries += 1
            pause = pause or _RETRY_SECONDS * 2 ** (tries - 1)
            may_pass = answer.status == _BUSY or (answer.status >= 500 and tries < _MOST_TRIES)
            if not may_pass or time.monotonic() + pause > deadline:
                break
            time.sleep(pause)
        # One row that is refused, say for its length, tells nothing of the others.
        self._failures = self._failures + (answer.status not in _REFUSED) if answer.error else 0
        return answer

    def _try(self, body: Json) -> tuple[Answer, float]:
        body = body | ({"model": self._model} if self._model else {})
        plain = {name: value for name, value in body.items() if name not in _REFINEMENTS}
        answer, pause = self._exchange("/chat/completions", plain if self._is_plain else body)
        if answer.status in _REFUSED and not self._is_plain:
            answer, pause = self._exchange("/chat/completions", plain)
            self._is_plain |= not answer.error
        if answer.error:
            return answer, pause
        try:
            return Answer(200, {"content": answer.body["choices"][0]["message"]["content"] + ""}), 0
        except (LookupError, TypeError):
            return _failure(_REFUSED[0], "Its reply has no message."), 0

    def _exchange(self, path: str, body: Json | None, seconds: float = 0) -> tuple[Answer, float]:
        """With the seconds for which the server asks to be left alone."""
        seconds, started = seconds or self._flags.seconds, time.monotonic()
        try:
            with closing(self._address.connect()) as connection:
                connection.connect()
                connection.sock.settimeout(None)
                # A time-out on the socket would never end a reply that keeps trickling.
                alarm = threading.Timer(seconds, _hang_up, [connection.sock])
                alarm.daemon = True
                alarm.start()
                try:
                    sent = None if body is None else json.dumps(body)
                    connection.request("POST" if body else "GET", self._root + path, sent, self._headers)
                    response = connection.getresponse()
                    data = response.read(_MOST_REPLY_BYTES)
                finally:
                    alarm.cancel()
        except (OSError, http.client.HTTPException) as error:
            if time.monotonic() - started < seconds:
                return _failure(_UNREACHED, f"It cannot be reached: {error}."), 0
        if time.monotonic() - started >= seconds:
            return _failure(
                _LATE, f"It gave no answer within {seconds:g} s. --teacher-timeout allows more."
            ), 0
        pause = response.headers.get("Retry-After", "")
        return self._read(response.status, data), int(pause[:6]) if pause.isdecimal() else 0

    def _read(self, status: int, data: bytes) -> Answer:
        reply: Any = None
        with suppress(ValueError, RecursionError):
            reply = json.loads(data)
        if status == 200:
            return Answer(200, reply if isinstance(reply, dict) else {})
        message = ""
        with suppress(LookupError, TypeError):
            message = reply["error"]["message"] if isinstance(reply["error"], dict) else reply["error"]
        if status in (401, 403):  # Such messages quote the key.
            message = "Give its key with --teacher-key or REAME_TEACHER_KEY."
        shown = "".join(filter(str.isprintable, str(message)))[:_SHOWN_CHARACTERS]
        return _failure(status, f"It answered with HTTP {status}. {shown}".strip())


def _failure(status: int, message: str) -> Answer:
    return Answer(status, {"error": {"message": message}})


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
