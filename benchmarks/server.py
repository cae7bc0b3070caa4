"""A contender's process, and timed requests to it."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import psutil

from benchmarks.contenders import Contender
from benchmarks.errors import RaceError
from benchmarks.workloads import Prompt

HOST = "127.0.0.1"
# In seconds. They only end a hung race, so they leave room for a large model on a slow machine.
START_TIMEOUT = 600
REQUEST_TIMEOUT = 1800
STOP_TIMEOUT = 60


@dataclass(frozen=True)
class Answer:
    seconds: float
    prompt_tokens: int
    cached_tokens: int | None
    """None when the server does not say."""
    completion_tokens: int
    finish_reason: str
    text: str


class Server:
    """A process that was started as an OpenAI server. Get one from `serving`."""

    def __init__(self, contender: Contender, process: subprocess.Popen[bytes], port: int, log: Path) -> None:
        self._contender = contender
        self._process = process
        self._port = port
        self._log = log
        self._model_id = "default"

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while not self._is_ready():
            if self._process.poll() is not None:
                raise self._failure("did not start")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_TIMEOUT} s")
            time.sleep(0.05)

    def learn_model_name(self) -> None:
        # Some servers insist on their own name for the model; those that list none take any.
        with contextlib.suppress(OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
            self._model_id = json.loads(self._send("GET", "/v1/models")[1])["data"][0]["id"]

    def ask(self, prompt: Prompt) -> Answer:
        messages = [{"role": role, "content": content} for role, content in prompt.messages]
        choice = self._contender.choice_among(prompt.labels) if prompt.labels else {}
        return self.chat({"messages": messages, "max_tokens": prompt.max_tokens, **choice})

    def chat(self, fields: dict[str, object]) -> Answer:
        request = {"model": self._model_id, "temperature": 0, **fields}
        start = time.perf_counter()
        try:
            status, body = self._send("POST", "/v1/chat/completions", json.dumps(request).encode())
        except (OSError, http.client.HTTPException) as error:
            raise self._failure(f"did not answer ({error})") from None
        seconds = time.perf_counter() - start
        if status != HTTPStatus.OK:
            raise self._failure(f"answered with HTTP {status}: {body[:500]}")
        try:
            return _read_answer(body, seconds)
        except (ValueError, LookupError, TypeError):
            raise self._failure(
                f"did not answer with a chat completion and its usage: {body[:500]}"
            ) from None

    def peak_bytes(self) -> int:
        """The most memory that it and its workers have had resident, each at its own peak. Linux only.

        Ollama's includes that of importing the model.
        """
        process = psutil.Process(self._process.pid)
        statuses = (Path(f"/proc/{p.pid}/status").read_text() for p in (process, *process.children(True)))
        return 1024 * sum(int(kib) for text in statuses for kib in re.findall(r"VmHWM:\s*(\d+)", text))

    def _is_ready(self) -> bool:
        try:
            status, _ = self._send("GET", "/health", timeout=5)
        except (OSError, http.client.HTTPException):
            return False
        # /health is no part of OpenAI's API, so a peer that lacks it is ready once it listens.
        return status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND)

    def _send(
        self, method: str, path: str, body: bytes | None = None, timeout: float = REQUEST_TIMEOUT
    ) -> tuple[int, str]:
        with contextlib.closing(http.client.HTTPConnection(HOST, self._port, timeout=timeout)) as connection:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")

    def _failure(self, what: str) -> RaceError:
        message = f"{self._contender.name} {what}"
        # A dying process closes its sockets a moment before it has a status.
        with contextlib.suppress(subprocess.TimeoutExpired):
            message += f"; it exited with status {self._process.wait(timeout=0.5)}"
        if last_lines := self._log.read_text(errors="replace").splitlines()[-10:]:
            message += ". Its output ended:\n  " + "\n  ".join(last_lines)
        return RaceError(message)


@contextlib.contextmanager
def serving(contender: Contender, model: Path, folder: Path) -> Iterator[Server]:
    """Run a contender until the block ends. Serving from the same `folder` again is a restart."""
    port, log = _free_port(), folder / "server.log"
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                contender.argv(model, port),
                env=_environment(folder / "home") | contender.variables(port, folder),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # A process group, so that a peer's workers stop with it.
            )
        except OSError as error:
            raise RaceError(f"Cannot start {contender.name}: {error}") from None
    try:
        server = Server(contender, process, port, log)
        server.wait_until_ready()
        contender.introduce(model, port, folder)
        server.learn_model_name()
        yield server
    finally:
        _stop(process)


def _read_answer(body: str, seconds: float) -> Answer:
    reply = json.loads(body)
    usage, choice = reply["usage"], reply["choices"][0]
    return Answer(
        seconds=seconds,
        prompt_tokens=int(usage["prompt_tokens"]),
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        completion_tokens=int(usage["completion_tokens"]),
        finish_reason=choice["finish_reason"],
        text=choice["message"]["content"],
    )


def _environment(home: Path) -> dict[str, str]:
    """The caller's settings must not pass for defaults. Peers get ours too: one may be another Reame."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("REAME_", "LLAMA_"))
    }
    return inherited | {"REAME_HOME": str(home), "REAME_REPLAY": "false"}


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Let the server save what it wants to keep, then make sure that none of it competes for the CPU."""
    try:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(STOP_TIMEOUT)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
