"""What a real model cannot be made to do on demand: fail late, or stay silent."""

import asyncio
import json
from types import SimpleNamespace

import httpx

from reame.errors import GenerationError
from reame.server import Defaults, streaming
from reame.server.app import create_app
from reame.server.service import Service


class Doomed:
    """A generation that lets the event loop turn for a while, says one word and fails."""

    def __init__(self, *args, **options):
        pass

    async def __aiter__(self):
        for _ in range(10):
            await asyncio.sleep(0)
        yield "word"
        raise GenerationError("The model failed.")

    def __await__(self):
        raise GenerationError("The model failed.")

    def cancel(self):
        pass


def post(submit=Doomed, **fields):
    engine = SimpleNamespace(name="m", fingerprint="f", context_length=64, stream=submit, submit=submit)
    transport = httpx.ASGITransport(create_app(Service(engine, Defaults()), None), raise_app_exceptions=False)
    body = {"messages": [{"role": "user", "content": "Hi"}], **fields}
    client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
    return asyncio.run(client.post("/v1/chat/completions", json=body))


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


def test_a_bug_is_an_openai_error_that_keeps_its_details():
    def broken(*args, **options):
        raise KeyError("private detail")

    response = post(broken)
    assert (response.status_code, response.json()["error"]["type"]) == (500, "server_error")
    assert "private detail" not in response.text
