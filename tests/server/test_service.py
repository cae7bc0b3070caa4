"""What a real model cannot be made to do on demand: fail late, or stay silent."""

import asyncio
import json
import logging
import threading
from types import SimpleNamespace
from unittest.mock import AsyncMock

import httpx

from reame.config import Settings
from reame.counters.stats import Stats
from reame.errors import GenerationError, StorageError
from reame.reply import Piece
from reame.server import Defaults, streaming
from reame.server.app import create_app
from reame.server.service import Service
from tests.support.server import PATIENCE


class Doomed:
    """A generation that lets the event loop turn for a while, says one word and fails."""

    def __init__(self, *args, **options):
        pass

    async def pieces(self):
        for _ in range(10):
            await asyncio.sleep(0)
        yield Piece("word")
        raise GenerationError("The model failed.")

    def __await__(self):
        raise GenerationError("The model failed.")

    def cancel(self):
        pass


def engine_with(**methods):
    return SimpleNamespace(
        name="m", stats=Stats, model_key="k", fingerprint="f", kv_type="f16", context_length=64, **methods
    )


def client_of(submit, **methods):
    engine = engine_with(choices=lambda *args, **options: [submit()], **methods)
    transport = httpx.ASGITransport(
        create_app(Service(engine), Defaults(), Settings()), raise_app_exceptions=False
    )
    return httpx.AsyncClient(transport=transport, base_url="http://localhost")


def post(submit=Doomed, **fields):
    body = {"messages": [{"role": "user", "content": "Hi"}], **fields}
    return asyncio.run(client_of(submit).post("/v1/chat/completions", json=body))


def events(response):
    *data, done = (event.removeprefix("data: ") for event in response.text.strip().split("\n\n"))
    assert done == "[DONE]"
    return [json.loads(each) for each in data]


def test_a_late_failure_is_an_error_event_or_a_500():
    *_, word, failure = events(post(stream=True))
    assert word["choices"][0]["delta"] == {"content": "word"}
    assert (failure["error"]["message"], failure["error"]["type"]) == ("The model failed.", "server_error")
    unstreamed = post()
    assert (unstreamed.status_code, unstreamed.json()) == (500, failure)


def test_a_silent_stream_is_kept_alive_with_empty_chunks(monkeypatch):
    monkeypatch.setattr(streaming, "HEARTBEAT_SECONDS", 0)
    _, second, *_ = events(post(stream=True))
    assert second["choices"] == [{"index": 0, "delta": {}, "logprobs": None, "finish_reason": None}]


def test_saves_that_wait_hold_up_no_other_request():
    disk = threading.Event()

    def save(session_id, tenant):
        disk.wait()
        raise StorageError("The disk is full.")

    async def scenario(client):
        saves = [asyncio.create_task(client.post(f"/v1/sessions/{n}/save")) for n in range(50)]
        others = [
            client.post("/v1/completions", json={"prompt": "a"}),
            client.post("/v1/forget", json={"tag": "a"}),
        ]
        try:
            answers = await asyncio.wait_for(asyncio.gather(*others), PATIENCE)
        finally:
            disk.set()
        return answers, await asyncio.gather(*saves)

    client = client_of(submit=Doomed, forget=lambda tag, tenant: {}, sessions=SimpleNamespace(save=save))
    (completion, forgetting), saves = asyncio.run(scenario(client))
    assert (completion.json()["error"]["code"], forgetting.status_code) == ("generation_failed", 200)
    errors = {(each.status_code, each.json()["error"]["message"]) for each in saves}
    assert errors == {(500, "The disk is full.")}


def test_a_bug_is_an_openai_error_that_keeps_its_details():
    def broken(*args, **options):
        raise KeyError("private detail")

    response = post(broken)
    assert (response.status_code, response.json()["error"]["type"]) == (500, "server_error")
    assert "private detail" not in response.text


def test_a_client_that_leaves_is_not_logged_as_a_fault_of_the_server(caplog):
    caplog.set_level(logging.INFO, "reame.requests")
    app = create_app(Service(engine_with(awarm=_never)), Defaults(), Settings())
    scope = {
        "type": "http",
        "method": "POST",
        "path": "/v1/warm",
        "query_string": b"",
        "headers": [(b"host", b"localhost")],
    }
    messages = [{"type": "http.disconnect"}, {"type": "http.request", "body": b'{"prompt": "a"}'}]

    async def receive():
        return messages.pop()

    asyncio.run(app(scope, receive, AsyncMock()))
    assert "POST /v1/warm 499" in caplog.text


async def _never(*args, **options):
    await asyncio.Event().wait()
