import json
import re

import pytest

from tests.support.chats import CLOCK, QUESTION
from tests.support.openapi import Description

CHAT = {"messages": QUESTION, "max_tokens": 12}


def test_every_reference_is_defined_and_only_two_paths_need_no_key(server):
    document = Description(server).document
    assert (
        set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(document)))
        <= document["components"]["schemas"].keys()
    )
    operations = [(path, each) for path, methods in document["paths"].items() for each in methods.values()]
    assert {path for path, each in operations if not each["security"]} == {"/", "/health"}
    assert {tuple(sorted(each["responses"])) for _, each in operations} == {("200", "default")}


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
    description, reply = Description(server), server.http.post(path, json=body)
    assert description.allows(path, body) == reply.is_success
    description.check_reply("post", path, reply)
    if path.endswith(("completions", "responses")):
        description.check_reply("post", path, server.http.post(path, json=body | {"stream": True}))


def test_it_agrees_with_the_server_on_routes_without_a_body(server):
    description, session = Description(server), server.http.post("/v1/sessions").json()["id"]
    routes = [
        "get /v1/models",
        "get /v1/usage",
        "get /v1/activity",
        "get /tokenizer_info",
        "get /health",
        "post /v1/sessions/{session_id}/save",
        "delete /v1/sessions/{session_id}",
    ]
    for method, path in map(str.split, routes):
        reply = server.http.request(method, path.format(session_id=session)).raise_for_status()
        description.check_reply(method, path, reply)
