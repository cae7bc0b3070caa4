"""What one tenant can do to a server, for `benchmarks.overload`."""

import json
import socket
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import httpx

from tests.support.server import Server

CHAT, EMBEDDINGS = "/v1/chat/completions", "/v1/embeddings"
KEY = "key-of-heavy"

Deed = Callable[[], object]

_PAUSE_SECONDS = 0.5
_HELLO = {"role": "user", "content": "Hello"}
_MANY = {"messages": [_HELLO], "n": 128, "max_tokens": 500, "ignore_eos": True}
# Or these would only wait behind the tenant's own 128 choices.
_URGENT = {"messages": [_HELLO], "max_tokens": 1, "service_tier": "priority"}
_TOOL = {"type": "function", "function": {"name": "note"}}
_HALF_A_REQUEST = (
    f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
    "Content-Length: 8000000\r\n\r\n"
).encode() + b" " * 1_000_000


class HeavyTenant:
    def __init__(self, server: Server) -> None:
        self.endings = Counter[str]()
        """How often each deed ended in each way. It shows that they were not all just refused."""
        self.server = server
        self.http = httpx.Client(
            base_url=server.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=None, trust_env=False
        )

    def post(self, name: str, path: str, body: bytes, patience: float | None = None) -> None:
        try:
            with self.http.stream("POST", path, content=body, timeout=patience) as reply:
                deque(reply.iter_raw(), maxlen=0)
            self.endings[f"{name} {reply.status_code}"] += 1
        except httpx.TimeoutException:
            self.endings[f"{name} left"] += 1

    def posting(self, name: str, path: str, fields: dict[str, Any], patience: float | None = None) -> Deed:
        return partial(self.post, name, path, json.dumps(fields).encode(), patience)

    def fill_a_session(self, turn: bytes) -> None:
        session = self.http.post("/v1/sessions").raise_for_status().json()["id"]
        self.post("session", CHAT, turn.replace(b"SESSION", session.encode(), 1))

    def upload(self, lines: bytes) -> str:
        made = self.http.post("/v1/files", files={"file": ("in.jsonl", lines)}, data={"purpose": "batch"})
        self.endings[f"upload {made.status_code}"] += 1
        return str(made.raise_for_status().json()["id"])

    def upload_and_delete(self, lines: bytes) -> None:
        self.http.delete(f"/v1/files/{self.upload(lines)}")

    def list_files(self) -> None:
        self.endings[f"list {self.http.get('/v1/files').status_code}"] += 1

    def start_a_batch(self, path: str, lines: bytes) -> None:
        fields = {"input_file_id": self.upload(lines), "endpoint": path}
        self.post("batch", "/v1/batches", json.dumps(fields).encode())


def plain_load(chat: HeavyTenant, embed: HeavyTenant) -> list[Deed]:
    """It keeps both servers busy. With one client that embeds, that server would mostly be idle."""
    embedding = embed.posting("plain", EMBEDDINGS, {"input": _texts(256)})
    return [chat.posting("plain", CHAT, _MANY), *[embedding] * 4]


def abuses(chat: HeavyTenant, embed: HeavyTenant) -> list[Deed]:
    markers = chat.http.get("/tokenizer_info").json()["eos_token"] * 24_000
    context = chat.http.get("/v1/models").json()["data"][0]["max_model_len"]
    parts = _HELLO | {"content": [{"type": "text", "text": "a"}] * 270_000}
    turn = {"session": "SESSION"} | _URGENT | {"messages": [_HELLO | {"name": "n" * 8_000_000}]}
    stream = _URGENT | {"max_tokens": 500, "stream": True, "tools": [_TOOL]}
    lines = _lines("/v1/completions", {"prompt": ["a"] * 117, "n": 128}, *[{"prompt": markers * 8}] * 2)
    many_texts = {"input": _texts(2048)}
    # They take turns, since the tenant's quota would refuse one while the other is open.
    large = [
        chat.posting("parts", CHAT, {"messages": [parts]}),
        partial(chat.fill_a_session, json.dumps(turn).encode()),
    ]
    return [
        chat.posting("logprobs", CHAT, _MANY | {"logprobs": True, "top_logprobs": 20}),
        lambda: [deed() for deed in large],
        chat.posting("markers", "/tokenize", {"prompt": markers}),
        chat.posting("prediction", CHAT, _URGENT | {"prediction": {"type": "content", "content": markers}}),
        chat.posting("tools", CHAT, stream),
        chat.posting("misfit", "/v1/completions", {"prompt": [1] * (context * 9 // 10), "max_tokens": 1}),
        partial(chat.start_a_batch, "/v1/completions", lines),
        partial(chat.upload_and_delete, _lines(CHAT, *[_URGENT] * 20_000)),
        chat.list_files,
        embed.posting("embeddings", EMBEDDINGS, many_texts),
        embed.posting("abandoned", EMBEDDINGS, many_texts, patience=1),
        partial(embed.start_a_batch, EMBEDDINGS, _lines(EMBEDDINGS, many_texts)),
    ]


@contextmanager
def idle_connections(server: Server) -> Iterator[None]:
    """Some say nothing at all, and some stop in the middle of a body."""
    with ExitStack() as stack:
        for sent in [b""] * 1030 + [_HALF_A_REQUEST] * 10:
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(sent)
        yield


@contextmanager
def repeating(deeds: list[Deed]) -> Iterator[None]:
    """Each on a thread of its own. The block has to stop the servers."""
    done = threading.Event()

    def repeat(deed: Deed) -> None:
        while not done.wait(_PAUSE_SECONDS):
            with suppress(httpx.HTTPError):
                deed()

    with ThreadPoolExecutor(len(deeds)) as pool:
        running = [pool.submit(repeat, deed) for deed in deeds]
        try:
            yield
        finally:
            done.set()
    for each in running:
        each.result()


def _texts(count: int) -> list[str]:
    return [f"Parcel {number} left the depot on time, and came a day late." for number in range(count)]


def _lines(path: str, *bodies: dict[str, Any]) -> bytes:
    lines = ({"custom_id": str(number), "url": path, "body": body} for number, body in enumerate(bodies))
    return "\n".join(map(json.dumps, lines)).encode()
