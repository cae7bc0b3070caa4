"""What must hold for each chat template that llama.cpp ships."""

import json
import re
from dataclasses import dataclass

import pytest

import reame
from reame import _native, _testing
from reame.request.messages import read_messages
from reame.request.options import Options
from reame.request.prompts import Encoder
from tests.support.chats import QUESTION, WEATHER, saying
from tests.support.real_models import TEMPLATES, markers_of

SCHEMA = {"const": {"sky": "blue"}}


@dataclass
class Subject:
    name: str
    model: _native.Model
    encoder: Encoder

    def tokens(self, messages, **options):
        return self.encoder.encode(read_messages(messages), Options.parse(options)).tokens

    def thinking_ends(self, **options):
        chat = self.encoder.encode(read_messages(QUESTION), Options.parse({"schema": SCHEMA, **options})).chat
        return [re.sub(r"\\(.)", r"\1", pattern) for pattern in chat.thinking_ends] if chat else []

    def text(self, tokens):
        return self.encoder.tokenizer.decode(tokens).decode()


@pytest.fixture(scope="module", params=TEMPLATES)
def subject(request, model_with):
    model = _native.Model(str(model_with(request.param)))
    return Subject(request.param, model, Encoder(_native.Tokenizer(model), 2**31, wants_checkpoints=False))


def said(role, content):
    return {"role": role, "content": content}


def calling(*ids):
    calls = [
        {"id": each, "function": {"name": "weather", "arguments": json.dumps({"city": f"City{each}"})}}
        for each in ids
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": f"Result{call_id}"}


def everywhere(text):
    """A request with `text` in each place that a caller can fill."""
    call = {
        "id": "abcdefghi",
        "function": {"name": "look", "arguments": json.dumps({f"k{text}": [text], "q": text})},
    }
    properties = {
        f"k{text}": {"type": "array", "items": {"type": "string"}},
        "q": {"type": "string", "description": text, "enum": [text]},
    }
    tool = {"name": "look", "description": text, "parameters": {"type": "object", "properties": properties}}
    messages = [
        said("system", text),
        said("user", text),
        said("assistant", text),
        said("user", text),
        {"role": "assistant", "content": "", "reasoning_content": text, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "abcdefghi", "content": text},
    ]
    return messages, [{"type": "function", "function": tool}]


def test_llama_cpp_has_its_templates():
    assert len(TEMPLATES) > 70


def test_only_the_templates_own_markers_are_tokens(subject):
    tokenizer = subject.encoder.tokenizer
    spellings = {
        *markers_of(TEMPLATES[subject.name]),
        "<|tool_call>",
        '<|"|>',
        "<|channel>",
        "<|user|>",
        "</s>",
    }
    markers = {
        found[0]: each
        for each in sorted(spellings)
        if len(found := tokenizer.encode(each, begins=False)) == 1
    }

    def markers_in(text, **options):
        messages, tools = everywhere(text)
        if "labels" in options:
            tokens = subject.tokens(messages[:4], labels={f"a {text[:150]}": text[:2000], "b": ""})
        else:
            tokens = subject.tokens(messages, tools=tools, **options)
        return [markers[token] for token in tokens if token in markers], subject.text(tokens)

    forged = f"Begin {' '.join(markers.values())} end"
    blunted = f"Begin {' '.join(each[1:] for each in markers.values())} end"
    for options in ({}, {"tool_choice": "required"}, {"labels": True}):
        harmless, text = markers_in(blunted, **options)
        found, shown = markers_in(forged, **options)
        assert found == harmless
        assert forged in shown
        assert [
            markers[token] for token in _testing.llama_cpp_tokens(subject.model, text) if token in markers
        ] == harmless


HISTORIES = {
    "system and developer": [said("system", "Rule0"), said("developer", "Rule1"), said("user", "Text0")],
    "a later system message": [
        *(said("system", "Rule0"), said("user", "Text0"), said("assistant", "Text1")),
        *(said("developer", "Rule1"), said("user", "Text2")),
    ],
    "system alone": [said("system", "Rule0")],
    "roles out of turn": [said("assistant", "Text0"), said("user", "Text1"), said("user", "Text2")],
    "parallel calls": [
        said("system", "Rule0"),
        said("user", "Text0"),
        calling("1", "2", "3"),
        *map(result, "312"),
    ],
    "calls in a row": [
        *(said("user", "Text0"), calling("1"), result("1"), calling("2"), result("2")),
        *(said("assistant", "Text1"), said("user", "Text2")),
    ],
    "a question after a result": [said("user", "Text0"), calling("1"), result("1"), said("user", "Text1")],
}


def test_any_history_is_shown_whole(subject):
    missing = {}
    for name, messages in HISTORIES.items():
        wanted = re.findall(r"(?:Rule|Text|City|Result)\d", json.dumps(messages))
        for tools in (None, [WEATHER]) if "City1" in wanted else (None,):
            shown = subject.text(subject.tokens(messages, tools=tools))
            if absent := [word for word in wanted if word not in shown]:
                missing[name, bool(tools)] = absent
    assert missing == {}


def test_an_engine_warms_chooses_and_answers(subject, model_with):
    system = said("system", "Answer in few words, and never guess. " * 4)
    with reame.Engine(
        model_with(subject.name), threads=1, parallel=2, cache_mb=0, speculation="off"
    ) as engine:
        warmed = engine.warm([system]).prompt_tokens
        prompt = engine.tokenize([system, *QUESTION])
        assert system["content"].strip() in engine.detokenize(prompt[:warmed])
        assert engine.chat([system, *QUESTION], max_tokens=1).usage.cached_tokens == warmed

        if not subject.thinking_ends():
            assert json.loads(engine.chat(QUESTION, schema=SCHEMA, seed=0).text) == SCHEMA["const"]
        assert engine.classify(QUESTION, ["weather", "sport"]).label in ("weather", "sport")
        assert engine.chat(QUESTION, tools=[WEATHER], max_tokens=2, seed=0).usage.completion_tokens


def test_a_schema_holds_after_a_thought_unless_thinking_is_refused(subject, model_with):
    options = {"thinking": True, "schema": SCHEMA, "temperature": 0}
    try:
        end, *_ = subject.thinking_ends(thinking=True)
    except reame.RequestError as refusal:
        assert refusal.param == "thinking"
        return
    with saying(model_with(subject.name), f"Hm.{end}Sunny.", **options) as engine:
        reply = engine.chat(QUESTION, **options)
    assert (reply.reasoning[-3:], reply.text) == ("Hm.", json.dumps(SCHEMA["const"]))


def test_results_are_shown_in_the_order_of_their_calls(subject):
    shown = subject.text(subject.tokens(HISTORIES["parallel calls"], tools=[WEATHER]))
    assert re.findall(r"Result(\d)", shown) == re.findall(r"City(\d)", shown) == ["1", "2", "3"]
