"""One tenant does all that it can to a server on loopback, while another asks for a few tokens.

python -m benchmarks.overload MODEL
"""

import argparse
import json
import resource
import socket
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.server import Server, serving

_CHAT = "/v1/chat/completions"
_HELLO = {"role": "user", "content": "Hello"}
_MANY = {"messages": [_HELLO], "n": 128, "max_tokens": 500, "ignore_eos": True}
_HALF_A_REQUEST = (
    b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer heavy\r\n"
    b"Content-Length: 8000000\r\n\r\n" + b" " * 1_000_000
)


class HeavyTenant:
    def __init__(self, server: Server) -> None:
        self.ended = Counter[str]()
        self._server = server
        self._done = threading.Event()

    def post(self, name: str, path: str, body: bytes) -> None:
        headers = {"Authorization": "Bearer heavy"}
        with self._server.http.stream("POST", path, content=body, headers=headers, timeout=None) as reply:
            for _ in reply.iter_raw():
                pass
        self.ended[f"{name} {reply.status_code}"] += 1

    def repeating(self, name: str, path: str, fields: dict[str, object]) -> Callable[[], None]:
        body = json.dumps(fields).encode()
        return lambda: self.post(name, path, body)

    def fill_a_session(self) -> None:
        made = self._server.http.post("/v1/sessions", headers={"Authorization": "Bearer heavy"})
        turn = {"messages": [_HELLO | {"name": "n" * 8_000_000}], "max_tokens": 1}
        self.post("session", _CHAT, json.dumps(turn | {"session": made.json().get("id", "")}).encode())

    @contextmanager
    def doing(self, *deeds: Callable[[], None]) -> Iterator[None]:
        """The block has to stop the server."""

        def repeat(deed: Callable[[], None]) -> None:
            while not self._done.wait(0.5):
                with suppress(httpx.HTTPError):
                    deed()

        with ThreadPoolExecutor(len(deeds)) as pool:
            for deed in deeds:
                pool.submit(repeat, deed)
            try:
                yield
            finally:
                self._done.set()


def _worst_deeds(heavy: HeavyTenant, server: Server) -> list[Callable[[], None]]:
    marker = server.http.get("/tokenizer_info").json()["eos_token"]
    parts = _HELLO | {"content": [{"type": "text", "text": "a"}] * 270_000}
    return [
        heavy.repeating("logprobs", _CHAT, _MANY | {"logprobs": True, "top_logprobs": 20}),
        heavy.repeating("parts", _CHAT, {"messages": [parts]}),
        heavy.repeating("markers", "/tokenize", {"prompt": marker * 20_000}),
        heavy.fill_a_session,
    ]


def _timed(call: Callable[[], httpx.Response]) -> float:
    start = time.monotonic()
    call().raise_for_status()
    return time.monotonic() - start


def measure(model: str, seconds: float, *, is_hostile: bool) -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        (keys := Path(folder, "keys.ini")).write_text("[heavy]\nkey = heavy\n")
        server = stack.enter_context(
            serving(Path(folder), "run", model, "--key-file", keys, api_key="light-key")
        )
        heavy, process = HeavyTenant(server), psutil.Process(server.process.pid)
        deeds = _worst_deeds(heavy, server) if is_hostile else [heavy.repeating("plain", _CHAT, _MANY)]
        for sent in [b""] * 1030 + [_HALF_A_REQUEST] * 10 if is_hostile else ():
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(sent)
        health, short, memory = [], [], [process.memory_info().rss]
        with heavy.doing(*deeds):
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                time.sleep(0.2)
                health.append(_timed(lambda: server.http.get("/health")))
                short.append(
                    _timed(lambda: server.http.post(_CHAT, json={"messages": [_HELLO], "max_tokens": 2}))
                )
                memory.append(process.memory_info().rss)
            asked_at = time.monotonic()
            server.process.terminate()
            server.process.wait()
            stopping = time.monotonic() - asked_at
    print(
        f"{'hostile' if is_hostile else 'plain'}: {len(health)} probes; "
        f"/health {statistics.median(health):.3f} s, at worst {max(health):.3f}; "
        f"short request {statistics.median(short):.3f} s, at worst {max(short):.3f}; "
        f"memory {memory[0] >> 20} to {max(memory) >> 20} MiB; stop {stopping:.1f} s; {dict(heavy.ended)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--seconds", type=float, default=60, help="of each of the two loads")
    arguments = parser.parse_args()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    for is_hostile in (False, True):
        measure(arguments.model, arguments.seconds, is_hostile=is_hostile)


if __name__ == "__main__":
    main()
