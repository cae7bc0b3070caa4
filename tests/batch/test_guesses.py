"""In OpenAI's format too, a value that may be null and is not in the text is not delivered as a fact."""

import json
from functools import reduce
from operator import getitem

import pytest

from reame.protocol.endpoints import CHAT, RESPONSES
from reame.protocol.requests import Defaults
from tests.support.batches import read_lines, request_line, said, write_lines
from tests.support.constraints import closed
from tests.support.hosted import hosting
from tests.support.scripted import scripted_engine
from tests.support.server import wait_until

SCHEMA = closed(name={"type": "string"}, phone={"type": ["string", "null"]})
FORM = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}
WRITTEN = '{"name": "Ann", "phone": "0123456789"}'
WITHOUT = '{"name": "Ann", "phone": null}'


def test_a_file_of_requests_keeps_only_what_its_text_has(batch, parrot, tmp_path):
    parrot.reply = lambda prompt: said(WRITTEN[:20] if prompt == "cut" else WRITTEN)
    earlier = [{"role": "system", "content": "Ann: 0123456789"}, {"role": "user", "content": "Who?"}]
    lines = [
        request_line("absent", "Write to me.", response_format=FORM),
        request_line("present", "Ann, 0123456789", response_format=FORM),
        request_line("earlier", "", messages=earlier, response_format=FORM),
        request_line("no schema", "Write to me."),
        request_line("cut short", "cut", response_format=FORM),
    ]
    printed = batch("model", write_lines(tmp_path / "in.jsonl", lines), "-o", "out.jsonl")
    choices = [line["response"]["body"]["choices"][0] for line in read_lines(tmp_path / "out.jsonl")]
    assert [each["message"]["content"] for each in choices] == [WITHOUT, *[WRITTEN] * 3, WRITTEN[:20]]
    assert [each.get("guesses") for each in choices] == [{"phone": "0123456789"}, *[None] * 4]
    assert "In 1 row, a value" in printed.err


@pytest.mark.parametrize(
    ("url", "body", "steps"),
    [
        (CHAT, {"messages": [{"role": "user", "content": "Hi"}]}, ["choices", 0, "message", "content"]),
        ("/v1/completions", {"prompt": "Hi"}, ["choices", 0, "text"]),
        (RESPONSES, {"input": "Hi"}, ["output", 0, "content", 0, "text"]),
    ],
)
def test_so_does_a_servers_batch_under_the_servers_own_schema(url, body, steps):
    phone = {"type": ["string", "null"], "pattern": "^0123456789$"}
    defaults = Defaults(schema=closed(name={"const": "Ann"}, phone=phone))
    never_null = {"logit_bias": {ord("n"): -100}}
    line = json.dumps({"custom_id": "a", "url": url, "body": body | never_null}).encode()
    with scripted_engine() as engine, hosting(engine, defaults=defaults) as server:
        client = server.client
        file = client.files.create(file=("in.jsonl", line), purpose="batch")
        batch = client.batches.create(input_file_id=file.id, endpoint=url, completion_window="24h")
        output = wait_until(lambda: client.batches.retrieve(batch.id).output_file_id)
        reply = client.files.content(output).json()["response"]["body"]
    assert reduce(getitem, steps, reply) == WITHOUT
    assert reply.get("choices", [reply])[0]["guesses"] == {"phone": "0123456789"}
