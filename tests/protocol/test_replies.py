"""What clients tell apart in a reply: a field that is absent, one that is null, and one that is empty."""

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from reame.errors import RequestError
from reame.protocol.choices import ChatExchange
from reame.protocol.requests import ChatRequest, Defaults
from reame.protocol.response_request import ResponseRequest
from reame.protocol.responses import ResponseExchange
from reame.protocol.wire import parse_fields
from reame.reply import Piece
from reame.request.messages import ToolCall
from tests.support.chats import QUESTION
from tests.support.scripted import scripted_engine


@pytest.fixture
def engine():
    with scripted_engine(cache_mb=0) as engine:
        yield engine


def chat(engine, **fields):
    body = parse_fields({"messages": QUESTION, "max_tokens": 2} | fields, ChatRequest)
    return ChatExchange(body, engine, Defaults(), "default")


def replies_to(exchange):
    exchange.start(started := [])
    return [generation.result() for generation in started]


def sent(events):
    return [event.model_dump(mode="json") for event in events]


def test_a_plain_answer_has_no_field_of_a_feature_that_it_did_not_use(engine):
    exchange = chat(engine)
    [whole] = sent([exchange.whole(replies_to(exchange))])
    ChatCompletion.model_validate(whole)
    [choice] = whole["choices"]
    assert choice.keys() == {"index", "finish_reason", "logprobs", "message"}
    assert choice["message"].keys() == {"role", "content", "refusal"}
    assert whole.keys().isdisjoint(["conclave", "classification"])


def test_chunks_have_a_null_usage_only_when_the_last_will_give_it(engine):
    without, asking = chat(engine), chat(engine, stream_options={"include_usage": True})
    assert "usage" not in sent(without.piece(0, Piece("a")))[0]
    assert without.closing(replies_to(without)) == []
    assert sent(asking.piece(0, Piece("a")))[0]["usage"] is None
    [last] = sent(asking.closing(replies_to(asking)))
    assert (ChatCompletionChunk.model_validate(last).usage.completion_tokens, last["choices"]) == (2, [])


def test_only_the_first_delta_of_a_call_names_it(engine):
    exchange = chat(engine)
    calls = [ToolCall("a", "f", "{"), ToolCall("b", "g", ""), ToolCall("a", "f", "}")]
    chunks = [sent(exchange.piece(0, Piece(tool_calls=(call,))))[0] for call in calls]
    assert [chunk["choices"][0]["delta"] for chunk in chunks] == [
        {"tool_calls": [{"index": 0, **calls[0].to_dict()}]},
        {"tool_calls": [{"index": 1, **calls[1].to_dict()}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": "}"}}]},
    ]


def test_a_refusal_by_the_engine_names_the_field_as_the_request_does(engine):
    body = parse_fields({"input": "a", "max_output_tokens": -1}, ResponseRequest)
    exchange = ResponseExchange(body, engine, Defaults(), "default")
    with pytest.raises(RequestError) as caught, exchange.renaming_fields():
        replies_to(exchange)
    assert caught.value.param == "max_output_tokens"
