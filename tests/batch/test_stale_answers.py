from pathlib import Path

import pytest

from reame import GenerationError
from reame.batch.answer_log import open_answer_log
from reame.batch.remote import RemoteWorker
from reame.batch.work import Answer, Request
from reame.cli.batch import workers
from reame.protocol.answer_key import AnswerKey
from reame.protocol.endpoints import CHAT
from reame.protocol.requests import Defaults
from reame.request.overflow import Overflow
from tests.support.batches import said
from tests.support.hosted import hosting
from tests.support.scripted import scripted_engine

JOB = ("in.csv", "-o", "out.csv", "--prompt", "{title}", "--max-tokens", 3)


@pytest.fixture(autouse=True)
def table(in_a_folder):
    Path("in.csv").write_text("title\nfirst\nsecond\n")


def test_answers_are_reused_only_under_the_same_numerics(batch, monkeypatch):
    def run(numerics):
        monkeypatch.setattr(workers, "load_engine", lambda _: scripted_engine(numerics=numerics))
        return batch("model", *JOB).err

    assert ["2 to compute" in run(each) for each in ("kv=f16", "kv=q4_0", "kv=f16")] == [True, True, False]


def test_a_servers_answers_are_reused_only_under_the_same_weights_and_defaults(batch):
    def computes(weights, **defaults):
        Path("m.gguf").write_text(weights)
        with (
            scripted_engine(parts=[Path("m.gguf")]) as engine,
            hosting(engine, defaults=Defaults(**defaults)) as server,
        ):
            return "2 to compute" in batch(*JOB, "--server", server.url).err

    runs = [computes("one"), computes("one"), computes("other"), computes("other", system="Be brief.")]
    assert runs == [True, False, True, True]


def test_a_job_stops_when_its_server_changes_under_it():
    with scripted_engine() as engine, hosting(engine) as server:
        worker = RemoteWorker(server.url, None, 1)
        worker.model = str(AnswerKey.of(engine, Defaults(seed=1)))
        with pytest.raises(GenerationError, match="other settings"):
            list(
                worker.compute(
                    [Request(CHAT, {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1})]
                )
            )


def test_going_back_to_an_earlier_prompt_says_that_its_answers_are_used(batch, parrot):
    _, other, again = (batch("model", *JOB, "--system", text).err for text in "aba")
    assert "therefore not used" in other
    assert ("not used" in again, "2 answered before" in again) == (False, True)


def test_going_back_finds_the_answer_to_an_overlong_document_and_does_not_deny_it(batch, parrot):
    Path("in").mkdir()
    Path("in/long.txt").write_text("".join(f"Line {number} of the report.\n" for number in range(600)))
    refusal = Answer(400, {"error": {"message": Overflow(3000, parrot.context).advice(None)}})
    parrot.reply = lambda text: refusal if len(text) > 13_000 else said("Fine")
    *_, again = (batch("model", "in", "-o", "out.csv", "--system", text).err for text in "aba")
    assert ("not used" in again, "1 answered before" in again) == (False, True)


def test_answers_stored_under_the_weights_alone_are_kept_unless_they_are_outdated(tmp_path):
    answers = {
        "text": said("Hello").body | {"system_fingerprint": "fp_1"},
        "other numerics": said("Hello").body | {"system_fingerprint": "fp_2"},
        "label": said("x", classification={"label": "x"}).body,
        "vote": said("7", conclave={"consensus": 2}).body,
        "fields": said('{"a": 1}').body,
    }
    requests = {name: Request(CHAT, {"name": name}) for name in answers}
    with open_answer_log(tmp_path, "weights") as log:
        for name, body in answers.items():
            log.put(requests[name], Answer(200, body), 1)
    with open_answer_log(tmp_path, str(AnswerKey("weights", "fp_1", "f16", "2"))) as log:
        assert [name for name, request in requests.items() if log.get(request.key)] == ["text"]
