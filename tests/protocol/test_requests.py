import json

import pytest
from openai.types import completion_create_params as completion_params
from openai.types.chat import completion_create_params as chat_params

from reame.errors import RequestError
from reame.protocol.requests import ChatRequest, CompletionRequest, Defaults
from reame.protocol.wire import parse
from reame.request.messages import Message, read_messages
from reame.request.options import Options

HELLO = {"role": "user", "content": "Hello"}


def chat(**fields):
    return parse(json.dumps({"messages": [HELLO]} | fields).encode(), ChatRequest)


def completion(**fields):
    return parse(json.dumps({"prompt": "Hello"} | fields).encode(), CompletionRequest)


def refusal(read, **fields):
    with pytest.raises(RequestError) as caught:
        read(**fields)
    assert str(caught.value).startswith(f"{caught.value.param}: ")
    return caught.value


def test_every_field_of_the_openai_client_may_be_null():
    for read, params in ((chat, chat_params), (completion, completion_params)):
        names = params.CompletionCreateParamsBase.__annotations__.keys() - {"messages", "prompt"}
        assert read(**dict.fromkeys(names)) == read()


def test_fields_that_ask_for_nothing_change_nothing():
    idle = {
        "n": 1,
        "tools": [],
        "tool_choice": "auto",
        "logprobs": False,
        "grammar": "",
    }
    harmless = {"store": True, "metadata": {"a": "b"}, "num_ctx": 9, "keep_alive": "5m", "model": 7}
    request = chat(**idle, **harmless, chat_template_kwargs={}, stream_options={"unheard_of": 1})
    assert Options.parse(request.engine_options(Defaults())) == Options()


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "echo": True,
        "suffix": "end",
        "functions": [{"name": "f"}],
        "modalities": ["audio"],
        "audio": {},
    }.items(),
)
def test_what_cannot_be_honoured_is_refused_by_name(name, value):
    error = refusal(chat, **{name: value})
    assert (error.param, error.code) == (name, "unsupported_parameter")


def test_a_misspelt_field_is_refused_with_the_nearest():
    assert (
        str(refusal(chat, temprature=0)) == "temprature: There is no such field. Did you mean 'temperature'?"
    )


@pytest.mark.parametrize(
    ("message", "param", "words"),
    [
        ("Hello", "messages[1]", "JSON object"),
        ({"role": "user"}, "messages[1].content", "required"),
        ({"role": "user", "content": 7}, "messages[1].content", "string or a list"),
        ({"role": "judge", "content": "7"}, "messages[1].role", "'assistant'"),
        (
            {"role": "assistant", "tool_calls": [{"id": "a"}]},
            "messages[1].tool_calls[0].function",
            "required",
        ),
        ({"role": "user", "content": [{"type": "image_url"}]}, "messages[1].content", "'image_url' is not"),
        ({"role": "user", "content": [{"type": "text"}]}, "messages[1].content[0].text", "required"),
    ],
)
def test_a_bad_message_is_pointed_at(message, param, words):
    error = refusal(chat, messages=[HELLO, message])
    assert error.param == param
    assert words in str(error)


def conversation(defaults=None, **fields):
    return read_messages(chat(**fields).engine_prompt(defaults or Defaults()))


def test_text_parts_keep_their_breakpoints_and_the_assistant_may_be_silent():
    marked = {"type": "text", "text": "rules ", "prompt_cache_breakpoint": {"mode": "explicit"}}
    user = {"role": "user", "content": [marked, {"type": "text", "text": "question"}]}
    silent = {"role": "assistant", "content": None, "refusal": "no", "annotations": []}
    read = conversation(messages=[user, silent])
    assert (read.messages, read.breakpoints) == (
        [Message("user", "rules question"), Message("assistant", "")],
        [(0, 6)],
    )


def test_plain_text_parts_become_one_before_any_model_is_made_of_them():
    parts = [{"type": "text", "text": str(n)} for n in range(3)]
    [message] = chat(messages=[{"role": "user", "content": parts}]).messages
    assert [part.text for part in message.content] == ["012"]


def test_a_breakpoint_has_the_shape_that_the_openai_client_gives_it():
    def marked(mark):
        return [{"role": "user", "content": [{"type": "text", "text": "a", "prompt_cache_breakpoint": mark}]}]

    for mark in ({}, {"mode": "explicit", "ttl": "30m"}):
        assert conversation(messages=marked(mark)).breakpoints == [(0, 1)]
    error = refusal(chat, messages=marked({"mode": "off"}))
    assert error.param == "messages[0].content[0].prompt_cache_breakpoint.mode"


@pytest.mark.parametrize(("given", "taken"), [(["a"], "a"), (["12"], "12"), ([[1, 2]], [1, 2]), ([1], [1])])
def test_a_list_of_one_prompt_is_that_prompt(given, taken):
    assert completion(prompt=given).prompt == [taken]


@pytest.mark.parametrize("prompt", [None, [], [[]], [1, "a"], [True], [1.5], [HELLO], 7])
def test_any_other_prompt_is_refused(prompt):
    assert refusal(completion, prompt=prompt).param == "prompt"


def test_a_request_overrides_the_servers_defaults():
    defaults = Defaults(max_tokens=9, temperature=0.7, seed=3, system="Be brief.")
    request = chat(temperature=0, max_completion_tokens=20, stop="x", logit_bias={"5": -1})
    expected = Options(max_tokens=20, temperature=0, seed=3, stop=("x",), logit_bias={5: -1})
    assert Options.parse(request.engine_options(defaults)) == expected
    assert conversation(defaults).messages == [Message("system", "Be brief."), Message("user", "Hello")]
    own = [{"role": "developer", "content": "Ramble."}, HELLO]
    assert conversation(defaults, messages=own).messages == [
        Message("system", "Ramble."),
        Message("user", "Hello"),
    ]


def test_both_token_limits_hold():
    for first, second in ((3, 5), (5, 3)):
        assert (
            chat(max_tokens=first, max_completion_tokens=second).engine_options(Defaults())["max_tokens"] == 3
        )


@pytest.mark.parametrize("field", [{"stop": 5}, {"tool_choice": 5}, {"n": 10**4000}, {"best_of": 129}])
def test_a_refusal_names_the_field_and_no_more(field):
    assert [refusal(chat, **field).param] == list(field)
