from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

FRANCE = [{"role": "user", "content": "What is the capital of France? Answer in one sentence."}]


def chat(server, messages=FRANCE, **fields):
    fields = {"model": "any name", "temperature": 0, "max_tokens": 16} | fields
    reply = server.client.chat.completions.create(messages=messages, **fields)
    # The client itself does not validate what it receives.
    if fields.get("stream"):
        return [ChatCompletionChunk.model_validate(chunk.to_dict()) for chunk in reply]
    return ChatCompletion.model_validate(reply.to_dict())


def text_of(reply):
    return reply.choices[0].message.content


def test_a_question_is_answered_and_accounted_for(server):
    reply = chat(server)
    assert "Paris" in text_of(reply)
    assert reply.choices[0].finish_reason == "stop"
    assert reply.system_fingerprint
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens
    assert reply.timings["cache_n"] + reply.timings["prompt_n"] == reply.usage.prompt_tokens
    assert reply.timings["predicted_n"] == reply.usage.completion_tokens


def test_a_stream_has_the_order_that_clients_rely_on(server):
    whole = chat(server)
    first, *pieces, finish, usage = chat(server, stream=True, stream_options={"include_usage": True})
    assert first.choices[0].delta.role == "assistant"
    assert {(c.choices[0].delta.role, c.choices[0].finish_reason, c.usage) for c in pieces} == {(None,) * 3}
    assert "".join(chunk.choices[0].delta.content or "" for chunk in pieces) == text_of(whole)
    assert finish.choices[0].finish_reason == "stop"
    assert usage.choices == []
    assert usage.usage.total_tokens == whole.usage.total_tokens
    assert len({chunk.id for chunk in [first, *pieces, finish, usage]}) == 1


def test_usage_is_streamed_only_when_asked_for(server):
    response = server.http.post(
        "/v1/chat/completions", json={"messages": FRANCE, "max_tokens": 2, "stream": True}
    )
    assert response.headers["content-type"].startswith("text/event-stream")
    assert '"usage"' not in response.text
    assert '"timings"' in response.text
    assert response.text.endswith("\n\ndata: [DONE]\n\n")


def test_a_shared_prefix_is_reported_as_cached(server):
    rules = {"role": "system", "content": " ".join(f"Shelf {n} holds {n * 7} jars." for n in range(20))}
    first, second = (
        chat(server, [rules, {"role": "user", "content": q}], max_tokens=1) for q in ("Hi", "Why?")
    )
    assert first.usage.prompt_tokens_details.cached_tokens < 10
    assert second.usage.prompt_tokens_details.cached_tokens > second.usage.prompt_tokens - 12


@pytest.mark.parametrize("field", [{"cache_prompt": False}, {"cache_salt": "mine alone"}])
def test_a_request_can_keep_away_from_the_cache(server, field):
    chat(server, max_tokens=1)
    assert chat(server, max_tokens=1, extra_body=field).usage.prompt_tokens_details.cached_tokens == 0


def test_max_completion_tokens_cuts_the_answer(server):
    reply = chat(server, max_tokens=None, max_completion_tokens=3)
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (3, "length")


def test_a_stop_string_ends_the_answer_before_it(server):
    reply = chat(server, stop="Paris")
    assert text_of(reply) == text_of(chat(server)).partition("Paris")[0]
    assert reply.choices[0].finish_reason == "stop"


def test_a_seed_repeats_a_sample(server):
    story = [{"role": "user", "content": "Invent a sentence."}]
    first, again, other = (text_of(chat(server, story, temperature=1.5, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_reply_can_be_sent_back_as_history(server):
    echoed = chat(server).choices[0].message.model_dump()
    developer = {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}
    question = {"role": "user", "content": "And what is the capital of Italy?"}
    assert "Rome" in text_of(chat(server, [developer, *FRANCE, echoed, question], n=1, stop=None))


def test_more_clients_than_slots_each_get_their_own_answer(server):
    questions = [
        [{"role": "user", "content": f"What is the capital of {c}?"}] for c in ("Japan", "Spain", "Egypt")
    ]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda question: text_of(chat(server, question)), questions))
    assert all(city in answer for city, answer in zip(("Tokyo", "Madrid", "Cairo"), answers, strict=True))


@pytest.mark.parametrize("stream", [False, True])
def test_an_oversize_prompt_is_refused_before_any_stream_opens(server, stream):
    with pytest.raises(openai.BadRequestError, match="4096") as refusal:
        chat(server, [{"role": "user", "content": "word " * 5000}], stream=stream)
    assert refusal.value.code == "context_length_exceeded"
