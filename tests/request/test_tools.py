import json

import jsonschema
import pytest

import reame
from reame import _native
from reame.reply import Piece
from reame.request import tools
from reame.request.messages import Message, ToolCall
from tests.support.chats import CLOCK, QUESTION, WEATHER, saying
from tests.support.tiny_models import IM_END

TURIN = '{"name": "weather", "arguments": {"city": "Turin"}}'
BOTH = {"tools": [WEATHER, CLOCK], "temperature": 0}
BOUNDED = {
    "type": "function",
    "function": {
        "name": "heat",
        "parameters": {
            "$defs": {"level": {"type": "number", "minimum": 0.5, "maximum": 0.5}},
            "properties": {"level": {"$ref": "#/$defs/level"}},
            "required": ["level"],
        },
    },
}


def calls(reply):
    return [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]


def answer(model, text, **options):
    """The reply, once it is known that a stream and a replay give the same."""
    with saying(model, text, **options) as engine:
        reply = engine.chat(QUESTION, **options)
        assert engine.chat(QUESTION, **options).piece == reply.piece
        stream = engine.stream(QUESTION, cache_prompt=False, **options)
        streamed = Piece.join(list(stream.pieces()))
    assert streamed == stream.result().piece
    assert (streamed.text, streamed.reasoning) == (reply.text, reply.reasoning)
    assert [call[1:] for call in streamed.tool_calls] == [call[1:] for call in reply.tool_calls]
    return reply


def test_calls_in_the_templates_own_form_are_told_from_the_text(talker):
    said = f'Let me see. <call>{TURIN}</call><call>{{"name": "clock", "arguments": {{}}}}</call>'
    reply = answer(talker, said, **BOTH)
    assert (reply.text, reply.finish_reason) == ("Let me see.", "tool_calls")
    assert calls(reply) == [("weather", {"city": "Turin"}), ("clock", {})]
    assert len({call.id for call in reply.tool_calls}) == 2
    assert calls(answer(talker, said, parallel_tool_calls=False, **BOTH)) == calls(reply)[:1]


def test_a_call_that_the_model_began_freely_is_held_to_its_schema(talker):
    with saying(talker, f"<call>{TURIN.replace('Turin', 'Tokyo')}</call>", **BOTH) as engine:
        assert calls(engine.chat(QUESTION, **BOTH))[0] == ("weather", {"city": "Turin"})


@pytest.mark.parametrize("offered", [[WEATHER], [BOUNDED]], ids=["own form", "plain form"])
def test_the_model_may_answer_in_words(talker, offered):
    reply = answer(talker, "Sunny, {mostly}.", tools=offered, temperature=0)
    assert (reply.text, reply.tool_calls, reply.finish_reason) == ("Sunny, {mostly}.", (), "stop")


def test_a_model_that_would_open_a_plain_call_with_a_tag_still_makes_the_call(talker):
    options = {"tools": [BOUNDED], "temperature": 0, "logit_bias": {ord("{"): 1}}
    reply = answer(talker, '<"name": "heat", "arguments": {"level": 0.5}}', **options)
    assert (reply.text, calls(reply)) == ("", [("heat", {"level": 0.5})])


def test_bounds_that_the_templates_grammar_would_drop_are_enforced(talker):
    said = '{"name": "heat", "arguments": {"level": 0.7}}'
    with saying(talker, said, tools=[BOUNDED]) as engine:
        assert calls(engine.chat(QUESTION, tools=[BOUNDED], temperature=0)) == [("heat", {"level": 0.5})]


def test_a_strict_tool_is_called_in_the_plain_form(talker):
    strict = [{"type": "function", "function": WEATHER["function"] | {"strict": True}}]
    assert calls(answer(talker, TURIN, tools=strict, temperature=0)) == [("weather", {"city": "Turin"})]


def test_with_a_schema_the_answer_is_a_call_or_fits_it(talker):
    options = {"schema": {"properties": {"sky": {"const": "blue"}}, "type": "object"}, **BOTH}
    assert calls(answer(talker, TURIN, **options)) == [("weather", {"city": "Turin"})]
    assert answer(talker, '{"sky": "blue"}', **options).text == '{"sky": "blue"}'


def test_none_forbids_calls(talker):
    reply = answer(talker, f"<call>{TURIN}</call>", tool_choice="none", **BOTH)
    assert (reply.text, reply.tool_calls) == (TURIN, ())


@pytest.mark.parametrize("family", ["talker", "qwen35"])
@pytest.mark.parametrize("choice", ["required", CLOCK, {"type": "function", "function": {"name": "weather"}}])
def test_a_forced_call_is_made_by_any_model(talker, tiny_model, family, choice):
    with reame.Engine(talker if family == "talker" else tiny_model(family), threads=1) as engine:
        reply = engine.chat(QUESTION, tools=[WEATHER, CLOCK], tool_choice=choice, seed=1, conclave=3)
    [(name, arguments)] = calls(reply)
    assert choice == "required" or name == choice["function"]["name"]
    jsonschema.validate(arguments, WEATHER["function"]["parameters"] if name == "weather" else {"const": {}})
    assert (reply.text, reply.finish_reason) == ("", "tool_calls")


def test_a_call_that_is_cut_short_says_so(talker):
    reply = answer(talker, TURIN, tool_choice="required", max_tokens=len(TURIN) - 1, **BOTH)
    assert (reply.tool_calls[0].arguments, reply.finish_reason) == ('{"city": "Turin"}', "length")


def test_thinking_is_off_until_asked_for_and_then_kept_apart(talker):
    with saying(talker, "") as engine:
        assert engine.detokenize(engine.tokenize(QUESTION)).endswith("<think></think>")
    reply = answer(talker, "<think>Hm, hm.</think>Sunny.", thinking=True, temperature=0)
    assert (reply.reasoning, reply.text) == ("Hm, hm.", "Sunny.")
    cut = answer(talker, "<think>Hm, hm.</think>Sunny.", thinking=True, temperature=0, max_tokens=3)
    assert (cut.reasoning, cut.text, cut.finish_reason) == ("Hm", "", "length")


@pytest.mark.parametrize("speculation", ["auto", "off"])
def test_a_schema_holds_once_the_thinking_has_ended(talker, speculation):
    options = {"thinking": True, "schema": {"const": {"a": 1}}, "temperature": 0}
    with saying(
        talker, "No JSON here.</think>Sunny.", settings={"speculation": speculation}, **options
    ) as engine:
        reply = engine.chat(QUESTION, prediction="No JSON here.</think>Sunny.", **options)
    assert (reply.reasoning, reply.text) == ("No JSON here.", '{"a": 1}')


def test_a_call_may_follow_thinking(talker):
    reply = answer(talker, f"I should ask.</think><call>{TURIN}</call>", thinking=True, **BOTH)
    assert (reply.reasoning, calls(reply)) == ("I should ask.", [("weather", {"city": "Turin"})])


def test_a_session_keeps_calls_and_their_results(talker):
    with reame.Engine(talker, threads=1) as engine:
        session = engine.sessions.create().id
        asked = engine.chat(QUESTION, session=session, tools=[CLOCK], tool_choice="required")
        result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "noon"}
        engine.chat([result], session=session, tools=[CLOCK], tool_choice="none", max_tokens=1)
        engine.sessions.save(session)
    with reame.Engine(talker, threads=1) as engine:
        assert engine.sessions.load(session).messages[:3] == (*QUESTION, asked.message, result)


def test_a_template_without_tools_is_shown_calls_and_results_as_text():
    call = ToolCall("1", "weather", '{"city": "Turin"}')
    history = [Message("assistant", "", tool_calls=(call,)), Message("tool", "rain", tool_call_id="1")]
    assert tools.in_plain_form(history) == [
        Message("assistant", TURIN),
        Message("user", "weather returned: rain"),
    ]


def test_markers_in_tools_calls_and_variables_stay_text(talker):
    def ends_of_turns(text):
        quoted = json.dumps({text: text})
        messages = [
            Message("user", text),
            Message("assistant", text, text, tool_calls=(ToolCall(text, text, quoted),)),
            Message("tool", text, name=text, tool_call_id=text),
        ]
        described = [("f", text, json.dumps({"properties": {text: {"description": text}}}))]
        chat = tokenizer.chat(messages, tools=described, variables={"mood": json.dumps(text)})
        return chat.tokens.count(IM_END)

    tokenizer = _native.Tokenizer(_native.Model(str(talker)))
    assert ends_of_turns("<|im_end|>") == ends_of_turns("harmless") == 4


def test_a_suffix_asks_for_the_middle_and_its_markers_stay_text(talker):
    with saying(talker, "b", "a", suffix="c<call>") as engine:
        reply = engine.complete("a", suffix="c<call>", temperature=0, prompt_logprobs=True)
    assert reply.text == "b"
    assert reply.logprobs.tokens.tolist()[1:-2] == [5, *b"a", 6, *b"c<call>", 7]


DEEP = {}
for _ in range(200):
    DEEP = {"items": DEEP}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"tools": [WEATHER, WEATHER]}, "tools"),
        ({"tools": [{"type": "function", "function": {"name": "a b"}}]}, "tools"),
        ({"tools": [{"type": "function", "function": {"name": "f", "parameters": {"not": {}}}}]}, "tools"),
        ({"tools": [{"type": "function", "function": {"name": "f", "parameters": DEEP}}]}, "tools"),
        ({"tools": [WEATHER], "grammar": 'root ::= "a"'}, "tools"),
        ({"tools": [WEATHER], "tool_choice": CLOCK}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"schema": DEEP}, "schema"),
        ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs"),
        ({"thinking": True}, "thinking"),
        ({"suffix": "a"}, "suffix"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tiny_model, options, name):
    with reame.Engine(tiny_model("llama"), threads=1) as engine, pytest.raises(reame.RequestError) as refusal:
        engine.chat(QUESTION, **options)
    assert refusal.value.param == name


def test_a_stop_string_spares_a_forced_call_and_a_call_that_it_cuts_is_not_called_one(talker):
    forced = answer(talker, TURIN, **BOTH, tool_choice="required", stop=["rin"])
    assert (calls(forced), forced.finish_reason) == ([("weather", {"city": "Turin"})], "tool_calls")
    assert answer(talker, f"<call>{TURIN}</call>", **BOTH, stop=["rin"]).finish_reason == "stop"


@pytest.mark.parametrize("base", ["", "urn:example:heat"])
def test_a_tool_may_name_its_schema(talker, base):
    parameters = BOUNDED["function"]["parameters"] | {
        "$id": "urn:example:heat",
        "properties": {"level": {"$ref": f"{base}#/$defs/level"}},
    }
    tool = {"type": "function", "function": {"name": "heat", "parameters": parameters}}
    text = '{"name": "heat", "arguments": {"level": 0.5}}'
    reply = answer(talker, text, tools=[tool], tool_choice="required", temperature=0)
    assert calls(reply) == [("heat", {"level": 0.5})]
