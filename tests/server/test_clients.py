"""What other servers' clients send."""

import pytest

from tests.support.constraints import closed
from tests.support.scripted import OPEN

HELLO = {"role": "user", "content": "Hello"}


def respond(server, items, **fields):
    body = {"input": items, "max_output_tokens": 60, "temperature": 0} | fields
    return server.http.post("/v1/responses", json=body).json()


def test_minus_one_tokens_means_the_room_left(engine, hosted):
    assert hosted.chat("Hi", max_tokens=-1).usage.total_tokens == engine.context_length
    assert hosted.chat("Hi", max_tokens=-1, max_completion_tokens=2).usage.completion_tokens == 2


def test_a_json_object_may_have_a_schema(hosted):
    form = {"type": "json_object", "schema": closed(a={"const": 1})}
    assert hosted.chat("Hi", response_format=form, max_tokens=20).choices[0].message.content == '{"a": 1}'


def test_what_has_no_bearing_changes_nothing(hosted):
    said = {"role": "assistant", "content": "Noted."}
    echoed = said | {"provider_specific_fields": {"refusal": None}}
    plain = hosted.chat("", messages=[HELLO, said, HELLO])
    assert hosted.chat("", messages=[HELLO, echoed, HELLO], service_tier="fast").choices == plain.choices
    assert respond(hosted, "Hi", truncation="auto")["usage"]["output_tokens"] == 60


def test_a_final_message_can_be_continued(engine, hosted):
    begun = [HELLO, {"role": "assistant", "content": "It is"}]
    reply = hosted.chat("", messages=begun, continue_final_message=True, add_generation_prompt=False)
    tokens = [*engine.tokenize([HELLO]), *b"It is"]
    assert (reply.usage.prompt_tokens, tokens.count(OPEN)) == (len(tokens), 2)
    assert reply.choices[0].message.content == engine.complete(tokens, temperature=0, max_tokens=4).text
    refused = hosted.http.post(
        "/v1/chat/completions", json={"messages": [HELLO], "continue_final_message": True}
    )
    assert refused.json()["error"]["param"] == "continue_final_message"


@pytest.mark.parametrize(
    "fields",
    [{}, {"tools": [{"type": "function", "name": "f"}], "tool_choice": "required"}],
    ids=["text", "call"],
)
def test_a_reference_stands_for_the_stored_item(hosted, fields):
    first = respond(hosted, [HELLO], **fields)
    [item] = first["output"]
    whole = respond(hosted, [HELLO, item, HELLO])
    for reference in ({"type": "item_reference", "id": item["id"]}, {"id": item["id"]}):
        referred = respond(hosted, [HELLO, reference, HELLO])
        assert referred["output"][0]["content"] == whole["output"][0]["content"]
        assert referred["timings"]["replayed"]
    hosted.client.responses.delete(first["id"])
    assert respond(hosted, [reference])["error"]["code"] == "item_not_found"


def test_a_refusal_in_the_history_is_what_the_assistant_said(hosted):
    def answer(part):
        return hosted.chat("", messages=[HELLO, {"role": "assistant", "content": [part]}, HELLO]).choices

    assert answer({"type": "refusal", "refusal": "No."}) == answer({"type": "text", "text": "No."})


@pytest.mark.parametrize("allowed", ["f", "g"])
def test_only_an_allowed_tool_is_called(hosted, allowed):
    def as_in_chats(name):
        return {"type": "function", "function": {"name": name}}

    limit = {"mode": "required", "tools": [as_in_chats(allowed)]}
    choice = {"type": "allowed_tools", "allowed_tools": limit}
    reply = hosted.chat("Hi", tools=[*map(as_in_chats, "fg")], tool_choice=choice, max_tokens=60)
    assert [call.function.name for call in reply.choices[0].message.tool_calls] == [allowed]

    choice = {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": allowed}]}
    reply = respond(hosted, "Hi", tools=[{"type": "function", "name": n} for n in "fg"], tool_choice=choice)
    assert ([item["name"] for item in reply["output"]], reply["tool_choice"]) == ([allowed], choice)
    assert respond(hosted, "Hi", tool_choice=choice)["error"]["param"] == "tool_choice"
