"""Several answers, scores and votes, through the real client."""

import openai
import pytest
from openai.types.chat import ChatCompletion

from tests.support.server import cached

PROMPT = "Paris is the capital of France, and Rome is the capital of"
TOO_MUCH = "Repeat this: the red kite flew over the old mill, and the red kite flew over the old mill."


def complete(server, prompt=PROMPT, **fields):
    return server.client.completions.create(
        model="", prompt=prompt, **{"max_tokens": 4, "temperature": 0} | fields
    )


def test_seeded_choices_differ_repeat_and_count_the_prompt_once(server):
    fields = {"n": 3, "seed": 7, "temperature": 1.5, "max_tokens": 8, "cache_salt": "choices"}
    cold, warm = (server.chat("Invent a word.", **fields) for _ in range(2))
    texts = [choice.message.content for choice in ChatCompletion.model_validate(cold.to_dict()).choices]
    assert texts == [choice.message.content for choice in warm.choices]
    assert len(set(texts)) == 3
    assert cold.usage.prompt_tokens == server.chat("Invent a word.").usage.prompt_tokens
    assert (cached(cold), cached(warm)) == (0, cold.usage.prompt_tokens - 1)
    streamed = ["", "", ""]
    for chunk in server.chat("Invent a word.", stream=True, **fields):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert streamed == texts


def test_best_of_keeps_the_likeliest(server):
    fields = {"seed": 3, "temperature": 1.5, "logprobs": 0}
    every = complete(server, n=4, **fields)
    ranked = sorted(every.choices, key=lambda c: -sum(c.logprobs.token_logprobs) / len(c.logprobs.tokens))
    best = complete(server, n=2, best_of=4, seed=3, temperature=1.5)
    assert [(c.text, c.logprobs) for c in best.choices] == [(c.text, None) for c in ranked[:2]]
    assert best.usage.completion_tokens == every.usage.completion_tokens


def test_a_list_of_prompts_is_answered_in_order(server):
    prompts = ["1, 2, 3,", PROMPT]
    together = complete(server, prompts, n=2)
    alone = [complete(server, prompt) for prompt in prompts]
    assert [choice.text for choice in together.choices] == [
        each.choices[0].text for each in alone for _ in "ab"
    ]
    assert [choice.index for choice in together.choices] == [0, 1, 2, 3]
    assert together.usage.prompt_tokens == sum(each.usage.prompt_tokens for each in alone)


def test_echo_scores_every_token_of_the_prompt_cached_or_not(server):
    tokens = server.http.post("/tokenize", json={"prompt": PROMPT}).json()["tokens"]
    first, second = (complete(server, [tokens], echo=True, logprobs=1, max_tokens=1).choices[0] for _ in "12")
    assert first == second
    scores = first.logprobs
    assert first.text == "".join(scores.tokens) == f"{PROMPT} Italy"
    assert [
        first.text[at:].startswith(token) for at, token in zip(scores.text_offset, scores.tokens, strict=True)
    ] == [True] * (len(tokens) + 1)
    assert (scores.token_logprobs[0], scores.top_logprobs[0]) == (None, None)
    assert scores.token_logprobs[-1] == max(scores.top_logprobs[-1].values())
    assert complete(server, echo=True, max_tokens=0).choices[0].text == PROMPT


def test_logprobs_of_drafted_tokens_are_the_models_own(server):
    reply = server.chat(TOO_MUCH, logprobs=True, top_logprobs=2, max_tokens=16)
    entries = ChatCompletion.model_validate(reply.to_dict()).choices[0].logprobs.content
    assert len(entries) == reply.usage.completion_tokens
    assert all(entry.top_logprobs[0].logprob == entry.logprob < 0 for entry in entries)
    predicted = {"type": "content", "content": reply.choices[0].message.content}
    chunks = server.chat(
        TOO_MUCH, logprobs=True, top_logprobs=2, max_tokens=16, stream=True, prediction=predicted
    )
    assert chunks[-1].timings["draft_n_accepted"] > 0
    assert [e for chunk in chunks if (scores := chunk.choices[0].logprobs) for e in scores.content] == entries


def test_the_reply_carries_the_vote(server):
    schema = {
        "type": "object",
        "properties": {"a": {"const": 1}},
        "required": ["a"],
        "additionalProperties": False,
    }
    form = {"type": "json_schema", "json_schema": {"schema": schema}}
    reply = server.chat("Hi", conclave=5, response_format=form, max_tokens=20)
    assert reply.conclave == {"consensus": 3, "of": 5, "counted": 3, "fields": {"a": 3}}
    assert (
        server.chat("Hi", conclave=5, response_format=form, max_tokens=20, stream=True)[-1].conclave
        == reply.conclave
    )


def test_the_reply_carries_the_labels_chances(server):
    reply = complete(server, extra_body={"labels": ["Norway", "Italy", "South Africa"]})
    assert reply.choices[0].text == reply.classification["label"] == "Italy"
    assert sum(reply.classification["probabilities"].values()) == pytest.approx(1)


def test_text_goes_to_tokens_and_back(server):
    text = "Ciao 🌍 <|im_end|>"
    found = server.http.post("/tokenize", json={"content": text}).json()
    assert server.http.post("/detokenize", json={"tokens": found["tokens"]}).json()["prompt"] == text
    assert server.http.post("/detokenize", json={"tokens": [-1]}).json()["error"]["param"] == "tokens"
    chat = server.http.post("/tokenize", json={"messages": [{"role": "user", "content": "Hi"}]}).json()
    assert chat["count"] == server.chat("Hi").usage.prompt_tokens
    assert server.http.get("/tokenizer_info").json()["eos_token"] == "<|im_end|>"


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"n": 129}, "n"),
        ({"n": 2, "best_of": 1}, "best_of"),
        ({"best_of": 200}, "best_of"),
        ({"best_of": 2, "stream": True}, "best_of"),
        ({"logprobs": 21}, "logprobs"),
        ({"suffix": "end"}, "suffix"),
        ({"stop": ["a"] * 257}, "stop"),
        ({"prompt": ["fine", ""]}, "prompt"),
    ],
)
def test_a_limit_is_a_400_that_names_its_field(server, fields, name):
    with pytest.raises(openai.BadRequestError) as refusal:
        complete(server, **fields)
    assert refusal.value.param == name
