"""Tools and thinking, on chat and on /v1/responses, through the real client's helpers."""

from typing import Literal

import openai
import pydantic
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent

from tests.support.chats import CLOCK, QUESTION, WEATHER, saying
from tests.support.hosted import hosting
from tests.support.server import cached

SAID = (
    'Hm.</think>One moment.<call>{"name": "weather", "arguments": {"city": "Oslo"}}</call>'
    '<call>{"name": "clock", "arguments": {}}</call>'
)
FLAT = [{"type": "function", **tool["function"]} for tool in (WEATHER, CLOCK)]


class Weather(pydantic.BaseModel):
    city: Literal["Turin", "Oslo"] = pydantic.Field(description="The city that the user asks about.")


@pytest.fixture
def scripted(talker):
    with (
        saying(talker, SAID, tools=[WEATHER, CLOCK], thinking=True, settings={"replay": False}) as engine,
        hosting(engine) as server,
    ):
        yield server.client


def test_a_stream_of_calls_joins_to_the_whole(scripted):
    request = {
        "model": "",
        "messages": QUESTION,
        "tools": [WEATHER, CLOCK],
        "temperature": 0,
        "reasoning_effort": "low",
    }
    whole = ChatCompletion.model_validate(scripted.chat.completions.create(**request).to_dict()).choices[0]
    with scripted.chat.completions.stream(**request) as stream:
        chunks = [ChatCompletionChunk.model_validate(e.chunk.to_dict()) for e in stream if e.type == "chunk"]
        joined = stream.get_final_completion().choices[0]
    for choice in (whole, joined):
        message = choice.message
        assert (message.reasoning_content, message.content, choice.finish_reason) == (
            "Hm.",
            "One moment.",
            "tool_calls",
        )
        found = [(call.function.name, call.function.arguments) for call in message.tool_calls]
        assert found == [("weather", '{"city": "Oslo"}'), ("clock", "{}")]
    assert [
        call.index for chunk in chunks for call in chunk.choices[0].delta.tool_calls or [] if call.id
    ] == [0, 1]


def test_a_streamed_response_announces_each_item_before_its_text(scripted):
    request = {
        "model": "",
        "input": QUESTION,
        "tools": FLAT,
        "temperature": 0,
        "reasoning": {"effort": "low"},
    }
    raw = [event.to_dict() for event in scripted.responses.create(**request, stream=True)]
    events = [pydantic.TypeAdapter(ResponseStreamEvent).validate_python(event) for event in raw]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
    with scripted.responses.stream(**request) as stream:
        response = stream.get_final_response()
    assert [item.type for item in response.output] == [
        "reasoning",
        "message",
        "function_call",
        "function_call",
    ]
    assert (response.output_text, response.output[2].arguments) == ("One moment.", '{"city": "Oslo"}')
    assert response.usage.output_tokens_details.reasoning_tokens == 3


def test_a_real_model_makes_a_forced_call_and_is_shown_its_result(server):
    request = {"model": "", "tools": [openai.pydantic_function_tool(Weather)], "temperature": 0}
    forced = {"type": "function", "function": {"name": "Weather"}}
    asked = (
        server.client.chat.completions.parse(messages=QUESTION, tool_choice=forced, **request)
        .choices[0]
        .message
    )
    [call] = asked.tool_calls
    assert (asked.content, call.function.parsed_arguments) == (None, Weather(city="Turin"))
    result = {"role": "tool", "tool_call_id": call.id, "name": "Weather", "content": "Heavy snow."}
    history = [*QUESTION, asked.to_dict(), result]
    reply = server.client.chat.completions.create(
        messages=history, tool_choice="none", max_tokens=4, **request
    )
    shown = server.http.post("/tokenize", json={"messages": history}).json()
    assert (reply.choices[0].message.tool_calls, reply.usage.prompt_tokens) == (None, shown["count"])
    assert (
        "Weather returned: Heavy snow."
        in server.http.post("/detokenize", json={"tokens": shown["tokens"]}).text
    )


def test_a_schema_is_shown_ahead_of_the_document_where_it_is_cached(server):
    def parse(text):
        messages = [{"role": "user", "content": text}]
        return server.client.chat.completions.parse(
            model="", messages=messages, response_format=Weather, temperature=0
        )

    parse("I live in Oslo.")
    reply = parse("We went to Turin.")
    assert isinstance(reply.choices[0].message.parsed, Weather)
    assert cached(reply) > reply.usage.prompt_tokens - 15 > 40


def test_responses_go_on_from_any_earlier_one_without_its_instructions(server):
    def respond(text, **fields):
        reply = server.client.responses.create(
            model="", input=text, temperature=0, max_output_tokens=16, **fields
        )
        return Response.model_validate(reply.to_dict())

    def history(response):
        session = server.http.get(f"/v1/sessions/{response.id.replace('resp_', 'sess_')}").json()
        return [message["content"] for message in session["messages"]]

    first = respond("My dog is called Biscuit.", instructions="Be brief.")
    for question in ("What is my dog called?", "Is it a cat?"):
        later = respond(question, previous_response_id=first.id, instructions="Be brief.")
        assert history(later) == ["My dog is called Biscuit.", first.output_text, question, later.output_text]
        assert later.usage.input_tokens_details.cached_tokens >= first.usage.input_tokens

    server.client.responses.delete(first.id)
    forgotten = respond("Hi", user="ann")
    child = respond("Hi", previous_response_id=forgotten.id)
    server.http.post("/v1/forget", json={"tag": "ann"})
    for gone in (first, child, respond("Hi", store=False, previous_response_id=later.id)):
        with pytest.raises(openai.BadRequestError) as refusal:
            respond("Hi", previous_response_id=gone.id)
        assert refusal.value.code == "previous_response_not_found"


def test_responses_take_schemas_and_the_results_of_calls(server):
    client, request = server.client.responses, {"model": "", "temperature": 0}
    assert isinstance(client.parse(input=QUESTION, text_format=Weather, **request).output_parsed, Weather)
    asked = client.create(
        input=QUESTION, tools=FLAT, tool_choice={"type": "function", "name": "weather"}, **request
    )
    result = {"type": "function_call_output", "call_id": asked.output[0].call_id, "output": "Heavy snow."}
    request |= {"max_output_tokens": 6}
    stored = client.create(input=[result], previous_response_id=asked.id, **request)
    resent = client.create(input=[*QUESTION, *asked.output, result], **request)
    assert (stored.output_text, stored.usage.input_tokens) == (resent.output_text, resent.usage.input_tokens)
    assert (stored.status, stored.incomplete_details.reason) == ("incomplete", "max_output_tokens")
