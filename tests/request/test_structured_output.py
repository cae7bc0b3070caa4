import json
import re

import jsonschema
import pytest

from reame import Engine, RequestError, _native
from tests.support.constraints import closed
from tests.support.scripted import cold_reply, scripted_backend, scripted_engine

FLAG = {"type": "boolean"}
FLAGS = closed(the_first_of_two_flags=FLAG, the_second_of_two_flags=FLAG)
FLAGS_GBNF = """
root ::= "{\\"the_first_of_two_flags\\": " flag ", \\"the_second_of_two_flags\\": " flag "}"
flag ::= "true" | "false"
"""
LANGUAGES = [{"schema": FLAGS}, {"grammar": FLAGS_GBNF}]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"seed": 3}])
def test_forced_text_is_drafted_and_changes_nothing(language, sampling):
    backend = scripted_backend()
    with scripted_engine(backend) as engine:
        reply = engine.complete("Flags?", **language, **sampling)
    jsonschema.validate(json.loads(reply.text), FLAGS)
    assert reply.finish_reason == "stop"
    assert reply.text == cold_reply("Flags?", **language, **sampling).text
    assert len(backend.passes) < len(reply.tokens) / 2


def test_an_answer_that_is_cut_short_says_so():
    reply = cold_reply("Flags?", schema=FLAGS, max_tokens=5)
    assert (reply.text, reply.finish_reason) == ('{"the', "length")


def test_a_replay_needs_the_same_language_and_order_of_keys():
    languages = [
        {},
        {"schema": {}},
        {"schema": {"properties": {"a": FLAG, "b": FLAG}}},
        {"schema": {"properties": {"b": FLAG, "a": FLAG}}},
        {"grammar": 'root ::= "a"'},
        {"grammar": 'root ::= "b"'},
    ]
    with scripted_engine() as engine:
        replies = [engine.complete("Go", temperature=0, max_tokens=9, **each) for each in languages * 2]
    assert [reply.timings.replayed for reply in replies] == [False] * 6 + [True] * 6


@pytest.mark.parametrize(
    ("options", "param", "words"),
    [
        ({"schema": {}, "grammar": 'root ::= "a"'}, "grammar", "combined with schema"),
        ({"schema": {}, "ignore_eos": True}, "schema", "ignore_eos"),
        ({"grammar": 'root ::= "a"', "ignore_eos": True}, "grammar", "ignore_eos"),
        ({"schema": "{}"}, "schema", "as a dict"),
        ({"schema": {"enum": {1, 2}}}, "schema", "not JSON"),
        ({"schema": {"maximum": float("inf")}}, "schema", "not JSON"),
        ({"json_schema": {}}, "json_schema", "no such option"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, param, words):
    with scripted_engine() as engine, pytest.raises(RequestError, match=words) as refused:
        engine.complete("Go", **options)
    assert refused.value.param == param


def test_a_grammar_that_fails_on_the_way_fails_its_request_alone():
    with scripted_engine() as engine:
        doomed = engine.submit("Go", grammar="root ::= [ab] [ab] [z-a]")
        other = engine.submit("Go", temperature=0, max_tokens=20)
        with pytest.raises(RequestError, match=r"Invalid grammar: .* no token for"):
            doomed.result()
        assert other.result().text == cold_reply("Go", temperature=0, max_tokens=20).text


def test_nothing_is_set_up_before_it_is_needed_and_nothing_twice(monkeypatch):
    made = []
    for name in ("Lexicon", "SchemaCompiler", "Schema"):
        real = getattr(_native, name)
        monkeypatch.setattr(_native, name, lambda *args, n=name, make=real: made.append(n) or make(*args))
    with scripted_engine() as engine:
        engine.complete("Go", max_tokens=1)
        assert made == []
        for options in ({}, {}, {"cache_salt": "apart"}):
            engine.complete("Go", max_tokens=1, schema=FLAGS, **options)
    assert made == ["Lexicon", "SchemaCompiler", "Schema", "Schema"]


def test_a_real_model_writes_the_same_with_and_without_drafts(smollm2):
    schema = closed(full_name={"type": "string"}, age_in_years={"type": "integer"}, city={"type": "string"})
    grammar = 'root ::= "She lives in the city of " [A-Z] [a-z]+ "." <|im_start|>?'
    messages = [{"role": "user", "content": "Marta Keller, 41, lives in Oslo. Describe her in JSON."}]
    replies = {}
    for speculation in ("off", "auto"):
        with Engine(smollm2, speculation=speculation, context_length=512, threads=1, cache_mb=0) as engine:
            replies[speculation] = [
                engine.chat(messages, temperature=0, max_tokens=60, **language)
                for language in ({"schema": schema}, {"grammar": grammar})
            ]
    person, sentence = replies["auto"]
    assert json.loads(person.text) == {"full_name": "Marta Keller", "age_in_years": 41, "city": "Oslo"}
    assert re.fullmatch(r"She lives in the city of Oslo\.", sentence.text)
    for plain, drafted in zip(*replies.values(), strict=True):
        assert (drafted.tokens, drafted.finish_reason) == (plain.tokens, "stop")
        assert drafted.timings.draft_n_accepted > plain.timings.draft_n_accepted == 0
