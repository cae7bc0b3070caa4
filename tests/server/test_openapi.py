import json

import jsonschema
import pytest

from reame.config import Settings
from reame.server import Defaults, openapi
from reame.server.app import create_app
from reame.server.service import Service
from tests.support.chats import CLOCK, QUESTION
from tests.support.scripted import scripted_engine

CHAT = {"messages": QUESTION, "max_tokens": 12}


def fits(value, schema):
    return jsonschema.Draft202012Validator(
        schema | {"components": openapi.description()["components"]}
    ).is_valid(value)


def test_it_describes_every_route_and_no_other():
    def routes(paths):
        return {(method, path) for path, methods in paths.items() for method in methods if method != "head"}

    with scripted_engine() as engine:
        served = create_app(Service(engine), Defaults(), Settings()).openapi()["paths"]
    assert routes(openapi.description()["paths"]) == routes(served)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "/v1/chat/completions",
            CHAT | {"n": 2, "logprobs": True, "top_logprobs": 1, "store": True, "seed": None},
        ),
        (
            "/v1/chat/completions",
            CHAT | {"tools": [CLOCK], "tool_choice": "required", "conclave": 2, "max_tokens": 30},
        ),
        ("/v1/chat/completions", CHAT | {"labels": ["a", "b"], "stream_options": {"include_usage": True}}),
        ("/v1/chat/completions", CHAT | {"temprature": 1}),
        ("/v1/chat/completions", CHAT | {"modalities": ["audio"]}),
        (
            "/v1/completions",
            {"prompt": [[5, 6], "a"], "echo": True, "logprobs": 1, "max_tokens": 2, "stop": "x"},
        ),
        ("/v1/completions", {"prompt": 7}),
        ("/v1/responses", {"input": "Hi", "max_output_tokens": 3, "metadata": {"a": "b"}}),
        (
            "/v1/responses",
            {"input": QUESTION, "tools": [{"type": "function", "name": "f"}], "tool_choice": "required"},
        ),
        ("/v1/warm", {"prompt": "a"}),
        ("/v1/forget", {"tag": "nobody"}),
        ("/tokenize", {"prompt": "a"}),
        ("/detokenize", {"tokens": [5]}),
    ],
)
def test_it_agrees_with_the_server_on_requests_and_replies(server, path, body):
    operation = server.http.get("/openapi.json").json()["paths"][path]["post"]
    reply = server.http.post(path, json=body)
    assert fits(body, operation["requestBody"]["content"]["application/json"]["schema"]) == reply.is_success
    content = operation["responses"]["200" if reply.is_success else "default"]["content"]
    assert fits(reply.json(), content["application/json"]["schema"]), reply.text
    if "text/event-stream" in content:
        lines = server.http.post(path, json=body | {"stream": True}).text.splitlines()
        events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        assert events
        assert [event for event in events if not fits(event, content["text/event-stream"]["schema"])] == []


def test_it_agrees_with_the_server_on_routes_without_a_body(server):
    session = server.http.post("/v1/sessions").json()["id"]
    routes = [
        "get /v1/models",
        "get /v1/usage",
        "get /tokenizer_info",
        "get /health",
        "post /v1/sessions/{session_id}/save",
    ]
    for method, path in map(str.split, [*routes, "delete /v1/sessions/{session_id}"]):
        schema = openapi.description()["paths"][path][method]["responses"]["200"]["content"][
            "application/json"
        ]["schema"]
        assert fits(server.http.request(method, path.format(session_id=session)).json(), schema)
