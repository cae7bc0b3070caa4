"""Warming, breakpoints and replay, as a client sees them."""

import uuid

import pytest

from tests.support.server import cached


@pytest.fixture
def document():
    return f"{uuid.uuid4()} " + " ".join(f"Room {n} has {n * 3} chairs." for n in range(10))


def warm(server, **fields):
    return server.http.post("/v1/warm", json=fields).raise_for_status().json()["usage"]


def test_a_warmed_message_is_cached_behind_the_servers_system_message(tiny_server, document):
    usage = warm(tiny_server, messages=[{"role": "user", "content": document}], user="u", cache_salt=document)
    assert (usage["completion_tokens"], usage["prompt_tokens_details"]["cached_tokens"]) == (0, 0)
    assert cached(tiny_server.chat(f"{document} Why?")) < 40
    assert cached(tiny_server.chat(f"{document} Why?", cache_salt=document)) > len(document + "Be brief.")


def test_a_warmed_prompt_is_cached(tiny_server, document):
    usage = warm(tiny_server, prompt=document)
    reply = tiny_server.client.completions.create(model="", prompt=f"{document} Why?", max_tokens=1)
    assert cached(reply) >= usage["prompt_tokens"] - 1 >= len(document) - 1


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "either"),
        ({"prompt": "a", "messages": [{"role": "user", "content": "a"}]}, "either"),
        ({"prompt": "a", "stream": True}, "no such field"),
        ({"prompt": 7}, "prompt: Input should be a string"),
        ({"prompt": "a" * 2000}, "the context holds"),
    ],
)
def test_what_cannot_be_warmed_is_a_400(tiny_server, fields, words):
    response = tiny_server.http.post("/v1/warm", json=fields)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


def test_the_second_request_resumes_at_a_breakpoint(tiny_server, document):
    marked = {"type": "text", "text": document, "prompt_cache_breakpoint": {"mode": "explicit"}}
    _, second = (
        tiny_server.chat([marked, {"type": "text", "text": question}], prompt_cache_key="rooms")
        for question in ("Which is the largest?", "How many are there?")
    )
    assert cached(second) > len(document + "Be brief.")


def test_an_identical_request_is_replayed_streamed_or_not(tiny_server, document):
    before = tiny_server.metric("reame_replays_total")
    first, second = tiny_server.chat(document), tiny_server.chat(document)
    chunks = tiny_server.chat(document, stream=True)
    assert [each.timings["replayed"] for each in (first, second, chunks[-1])] == [False, True, True]
    assert second.choices == first.choices
    assert "".join(c.choices[0].delta.content or "" for c in chunks) == first.choices[0].message.content
    assert tiny_server.metric("reame_replays_total") == before + 2


def test_a_sample_is_replayed_only_with_a_seed(tiny_server, document):
    replies = [tiny_server.chat(document, temperature=1, seed=seed) for seed in (None, None, 1, 1)]
    assert [reply.timings["replayed"] for reply in replies] == [False, False, False, True]


def test_cache_prompt_false_leaves_nothing_and_reads_nothing(tiny_server, document):
    replies = [
        tiny_server.chat(document, cache_salt=document, cache_prompt=use) for use in (False, True, False)
    ]
    assert [(cached(reply), reply.timings["replayed"]) for reply in replies] == [(0, False)] * 3
