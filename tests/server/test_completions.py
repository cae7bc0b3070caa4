import openai
import pytest
from openai.types import Completion


def complete(server, prompt, **fields):
    fields = {"model": "any name", "temperature": 0, "max_tokens": 8} | fields
    reply = server.client.completions.create(prompt=prompt, **fields)
    return list(reply) if fields.get("stream") else Completion.model_validate(reply.to_dict())


def test_a_prompt_is_continued(server):
    reply = complete(server, "a, b, c, d, e,")
    assert reply.choices[0].text.startswith(" f")
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (8, "length")


def test_streamed_pieces_join_to_the_whole_text(server):
    prompt = "猫🙂\u2028" * 8
    whole = complete(server, prompt, max_tokens=13).choices[0].text
    *pieces, finish = complete(server, prompt, max_tokens=13, stream=True)
    assert "猫" in whole
    assert "".join(piece.choices[0].text for piece in pieces) == whole
    assert Completion.model_validate(finish.to_dict()).choices[0].finish_reason == "length"


def test_token_ids_are_taken_as_they_are(server):
    assert complete(server, [504, 2644, 314], max_tokens=1).usage.prompt_tokens == 3


def test_a_token_outside_the_vocabulary_is_refused(server):
    for token in (-1, 10**6, 10**30):
        with pytest.raises(openai.BadRequestError) as refusal:
            complete(server, [1, token])
        assert refusal.value.param == "prompt"


def test_logit_bias_steers_the_answer(server):
    end_of_turn = "2"
    reply = complete(server, "One, two,", logit_bias={end_of_turn: 100})
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == ("", "stop")


def test_an_autocomplete_request_with_a_huge_limit_and_many_stops(server):
    stops = ["<|endoftext|>", *(f"<fim_{n}>" for n in range(9)), ","]
    reply = complete(server, "a, b, c, d, e,", max_tokens=10**9, temperature=0.01, stop=stops)
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == (" f", "stop")
