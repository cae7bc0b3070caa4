import json
from typing import Literal

import openai
import pytest
from pydantic import BaseModel

from tests.support.constraints import closed

QUESTION = "Marta Keller is 41. Describe her in JSON."


class Person(BaseModel):
    name: str
    age: int
    mood: Literal["calm", "cross"] | None


def json_schema(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}


def test_the_client_parses_an_answer_into_its_own_class(server):
    reply = server.client.chat.completions.parse(
        model="", messages=[{"role": "user", "content": QUESTION}], response_format=Person, temperature=0
    )
    person = reply.choices[0].message.parsed
    assert (person.name, person.age, reply.choices[0].finish_reason) == ("Marta Keller", 41, "stop")
    assert reply.timings["draft_n_accepted"] > 0


def test_json_mode_ends_though_the_prompt_asks_for_no_json(server):
    [choice] = server.chat("Good morning", response_format={"type": "json_object"}, max_tokens=200).choices
    assert choice.finish_reason == "stop"
    assert isinstance(json.loads(choice.message.content), dict)


def test_a_stream_keeps_the_order_of_keys_and_the_nulls_of_a_schema(server):
    schema = closed(z={"const": None}, a={"const": "é"})
    chunks = server.chat("Hi", stream=True, response_format=json_schema(schema), max_tokens=40)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == '{"z": null, "a": "é"}'


@pytest.mark.parametrize(
    "fields", [{"grammar": 'root ::= "1" | "2"'}, {"response_format": json_schema({"enum": [1, 2]})}]
)
def test_completions_are_constrained_too(server, fields):
    [choice] = server.client.completions.create(model="", prompt="Once upon a", extra_body=fields).choices
    assert choice.text in ("1", "2")
    assert choice.finish_reason == "stop"


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"response_format": json_schema({"contains": {}})}, "response_format", "contains"),
        ({"response_format": {"type": "yaml"}}, "response_format.type", "json_object"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema", "needs it"),
        ({"response_format": json_schema(None)}, "response_format.json_schema.schema", "required"),
        ({"response_format": {"type": "text", "schema": {}}}, "response_format.schema", "json_object"),
        ({"response_format": json_schema({}), "ignore_eos": True}, "response_format", "ignore_eos"),
        ({"response_format": json_schema({}), "grammar": 'root ::= "a"'}, "grammar", "schema"),
        ({"grammar": 'root ::= root "a"'}, "grammar", "left recursion"),
    ],
)
def test_a_refusal_names_the_field_before_any_stream_opens(server, fields, param, words):
    with pytest.raises(openai.BadRequestError, match=words) as refused:
        server.chat("Hi", stream=True, **fields)
    assert refused.value.param == param


def test_a_constraint_that_leads_nowhere_is_the_clients_fault(server):
    constraints = {
        "grammar": 'root ::= "a" "\\x04"',
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"const": "\U00040000"}}},
    }
    for name, constraint in constraints.items():
        refused = server.http.post("/v1/completions", json={"prompt": "a", name: constraint})
        assert (refused.status_code, refused.json()["error"]["param"]) == (400, name)
