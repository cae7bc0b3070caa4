import json

import pytest

from reame import ConfigError
from reame.cli.schemas import read_schema
from tests.support.constraints import closed
from tests.support.server import run_reame, serving

SCHEMA = closed(città={"const": "Forlì"})
TEXT = json.dumps(SCHEMA, ensure_ascii=False, indent=2)
ANSWER = '{"città": "Forlì"}'


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(TEXT, encoding="utf-8")
    return path


def test_an_answer_fits_the_schema(tmp_path, tiny_model, file):
    assert run_reame(tmp_path, "run", tiny_model("llama"), "Hi", "--schema", file).stdout == f"{ANSWER}\n"


def test_a_server_uses_it_for_requests_that_do_not_choose(tmp_path, tiny_model, file):
    choices = [{}, {"grammar": 'root ::= "no"'}, {"response_format": {"type": "text"}}]
    with serving(tmp_path, "run", tiny_model("llama"), "--schema", file) as server:
        usual, own, free = (
            server.chat("Hi", max_tokens=30, **each).choices[0].message.content for each in choices
        )
    assert (usual, own) == (ANSWER, "no")
    assert free != ANSWER


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_the_file_is_read_as_editors_save_it(file, encoding):
    file.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert read_schema(file) == SCHEMA


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ('{\r  type: "object"}', "line 2, column 3"),
        ("// A person\n{}", "at '// A person'"),
        ("[]", "JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"type": "string", "type": "null"}', "'type' has two values"),
        ('{"name": "answer", "schema": {"type": "null"}}', "response_format"),
        ('{"maximum": NaN}', "not JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_explained(file, text, words):
    file.write_text(text)
    with pytest.raises(ConfigError, match=f"schema.json: .*{words}"):
        read_schema(file)


def test_a_schema_that_cannot_be_enforced_is_refused_before_the_model_is_sought(tmp_path, file):
    file.write_text('{"contains": {}}')
    done = run_reame(tmp_path, "run", "no-such-model.gguf", "Hi", "--schema", file)
    assert (done.returncode, done.stdout) == (1, "")
    assert "contains" in done.stderr
    assert "Traceback" not in done.stderr
