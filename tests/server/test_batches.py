import json
import time

import openai
import pytest
from openai.types import Batch, FileObject
from openai.types.chat import ChatCompletion

from reame import Engine
from reame.batch.local import EngineWorker
from reame.batch.store import JobStore
from tests.support.batches import request_line
from tests.support.embedders import write_embedder
from tests.support.hosted import hosting
from tests.support.openapi import Description
from tests.support.scripted import scripted_engine
from tests.support.server import files_holding, serving, wait_until

CHAT = "/v1/chat/completions"
MANY = [request_line(str(n), f"row {n}", max_tokens=300, ignore_eos=True, user="ann") for n in range(400)]


@pytest.fixture
def hosted():
    with scripted_engine() as engine, hosting(engine) as server:
        yield server


@pytest.fixture
def many_never_ends(monkeypatch):
    """Its last row waits until the batch is stopped, and each of the others is reported at once."""
    answer = EngineWorker.answer

    def held(worker, request):
        if f"row {len(MANY) - 1}" in json.dumps(request.body):
            wait_until(lambda: worker._stopped)
        return answer(worker, request)

    monkeypatch.setattr(EngineWorker, "answer", held)
    monkeypatch.setattr("reame.batch.background.run._REPORT_SECONDS", 0)


def upload(client, lines):
    content = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    return client.files.create(file=("in.jsonl", content), purpose="batch")


def start(client, lines, endpoint=CHAT):
    return client.batches.create(
        input_file_id=upload(client, lines).id, endpoint=endpoint, completion_window="24h"
    )


def ended(client, batch):
    wait_until(lambda: client.batches.retrieve(batch.id).status in ("completed", "cancelled", "failed"))
    return client.batches.retrieve(batch.id)


def under_way(client, batch):
    return wait_until(lambda: client.batches.retrieve(batch.id).request_counts.completed)


def lines_of(client, file_id):
    return [json.loads(line) for line in client.files.content(file_id).content.splitlines()]


def test_a_batch_gives_the_greedy_answers_in_order_and_its_failures_apart(hosted):
    client = hosted.client
    lines = [request_line("z", "Zoo"), request_line("bad", "x", temprature=1), request_line("a", "Ant"), "no"]
    batch = ended(client, start(client, lines))
    Batch.model_validate(batch.to_dict())
    FileObject.model_validate(client.files.retrieve(batch.output_file_id).to_dict())
    assert batch.request_counts.to_dict() == {"total": 4, "completed": 2, "failed": 2}
    assert hosted.http.get("/v1/usage").json()["tenants"]["default"]["completion_tokens"] == 8
    answers = {
        line["custom_id"]: ChatCompletion.model_validate(line["response"]["body"]).choices
        for line in lines_of(client, batch.output_file_id)
    }
    assert list(answers.items()) == [("z", hosted.chat("Zoo").choices), ("a", hosted.chat("Ant").choices)]
    refused, broken = lines_of(client, batch.error_file_id)
    assert (refused["response"]["status_code"], refused["error"]["code"]) == (400, "unknown_parameter")
    assert broken["error"]["message"] == "Line 4 is not a JSON object."


def test_rows_run_in_the_background_whatever_they_ask_for(monkeypatch):
    with scripted_engine() as engine, hosting(engine) as server:
        tiers, choices = [], engine.choices
        monkeypatch.setattr(
            engine, "choices", lambda *a, **k: tiers.append(k["service_tier"]) or choices(*a, **k)
        )
        ended(server.client, start(server.client, [request_line("a", "x", service_tier="priority")]))
    assert tiers == ["flex"]


@pytest.mark.parametrize(
    ("url", "body", "kind"),
    [
        ("/v1/completions", {"prompt": "a", "max_tokens": 2}, "text_completion"),
        ("/v1/responses", {"input": "a", "max_output_tokens": 2}, "response"),
        ("/v1/embeddings", {"input": "a"}, "list"),
    ],
)
def test_the_other_endpoints_are_served(tmp_path, url, body, kind):
    engine = Engine(write_embedder(tmp_path, "encoder"), threads=1) if kind == "list" else scripted_engine()
    with engine, hosting(engine) as server:
        lines = [{"custom_id": "a", "method": "POST", "url": url, "body": body}, request_line("b", "a chat")]
        batch = ended(server.client, start(server.client, lines, url))
        [line] = lines_of(server.client, batch.output_file_id)
    assert (line["response"]["body"]["object"], batch.request_counts.failed) == (kind, 1)


def test_files_and_batches_are_listed_in_pages_and_agree_with_the_description(hosted):
    client = hosted.client
    batches = [ended(client, start(client, [request_line("a", "x")])) for _ in range(3)]
    assert [each.id for each in client.batches.list(limit=2)] == [each.id for each in reversed(batches)]
    inputs = [each.id for each in client.files.list(purpose="batch", order="asc", limit=1)]
    assert inputs == [each.input_file_id for each in batches]
    gets = ["get /v1/files", "get /v1/files/{file_id}", "get /v1/batches", "get /v1/batches/{batch_id}"]
    for method, path in map(str.split, [*gets, "delete /v1/files/{file_id}"]):
        reply = hosted.http.request(method, path.format(file_id=inputs[0], batch_id=batches[0].id))
        Description(hosted).check_reply(method, path, reply)


def test_files_can_be_deleted_while_they_are_listed(hosted):
    for _ in range(3):
        upload(hosted.client, [request_line("a", "x")])
    assert [hosted.client.files.delete(file.id).deleted for file in hosted.client.files.list()] == [True] * 3
    assert hosted.client.files.list().data == []


def test_what_cannot_be_honoured_is_refused_by_name(hosted):
    client, good = hosted.client, ("in.jsonl", json.dumps(request_line("a", "x")).encode())
    asked = {"input_file_id": client.files.create(file=good, purpose="batch").id, "completion_window": "24h"}
    expiry = {"anchor": "created_at", "seconds": 3600}
    refusals = {
        "purpose": lambda: client.files.create(file=good, purpose="fine-tune"),
        "expires_after": lambda: client.files.create(file=good, purpose="batch", expires_after=expiry),
        "file: No line": lambda: client.files.create(file=("in.csv", b"a,b\n1,2\n"), purpose="batch"),
        "endpoint": lambda: client.batches.create(endpoint="/v1/moderations", **asked),
        "output_expires_after": lambda: client.batches.create(
            endpoint=CHAT, output_expires_after=expiry, **asked
        ),
    }
    for words, call in refusals.items():
        with pytest.raises(openai.BadRequestError, match=words):
            call()
    assert hosted.http.post("/v1/files", json={}).status_code == 400
    assert hosted.http.get("/v1/files/file-..%2F..").status_code == 404
    assert len(client.files.list().data) == 1
    assert ended(client, start(client, [])).errors.data[0].message == "The input has no rows."


def test_a_cancelled_batch_keeps_what_was_done_and_one_behind_it_need_not_wait(many_never_ends, hosted):
    client = hosted.client
    first, second = start(client, MANY), start(client, MANY)
    under_way(client, first)
    client.batches.cancel(second.id)
    assert ended(client, second).output_file_id is None
    assert client.batches.cancel(first.id).status == "cancelling"
    first = ended(client, first)
    done, rest = lines_of(client, first.output_file_id), lines_of(client, first.error_file_id)
    assert (first.status, len(done) + len(rest)) == ("cancelled", len(MANY))
    assert {line["response"]["body"]["choices"][0]["finish_reason"] for line in done} == {"length"}
    assert {line["error"]["code"] for line in rest} == {"batch_cancelled"}


def test_a_batch_survives_a_stop_and_a_kill(tmp_path, tiny_model):
    args = (tmp_path, "run", tiny_model("llama"), "--no-replay")
    lines = [request_line(str(n), f"row {n}", max_tokens=100, ignore_eos=True) for n in range(200)]
    with serving(*args) as server:
        batch = start(server.client, lines)
        server.client.files.delete(batch.input_file_id)
        done = under_way(server.client, batch)
    with serving(*args) as server:
        assert server.client.batches.retrieve(batch.id).status == "in_progress"
        server.kill()
    with serving(*args) as server:
        output = lines_of(server.client, ended(server.client, batch).output_file_id)
        assert server.metric("reame_tokens_generated_total") <= 100 * (len(lines) - done)
    assert [line["custom_id"] for line in output] == [line["custom_id"] for line in lines]


def test_tenants_neither_see_nor_erase_one_anothers(tmp_path):
    (keys := tmp_path / "keys.ini").write_text("[a]\nkey = key-a\n[b]\nkey = key-b\n")
    with scripted_engine() as engine, hosting(engine, key_file=keys) as server:
        a, b = (server.client.with_options(api_key=f"key-{name}") for name in "ab")
        batch = ended(a, start(a, [request_line("a", "x", user="ann")]))
        assert (b.files.list().data, b.batches.list().data) == ([], [])
        for call in (b.files.retrieve, b.files.content, b.files.delete):
            with pytest.raises(openai.NotFoundError):
                call(batch.output_file_id)
        for call in (b.batches.retrieve, b.batches.cancel):
            with pytest.raises(openai.NotFoundError):
                call(batch.id)
        with pytest.raises(openai.NotFoundError):
            b.batches.create(input_file_id=batch.input_file_id, endpoint=CHAT, completion_window="24h")
        b.post("/forget", body={"tag": "ann"}, cast_to=object)
        assert len(a.files.list().data) == 2
        assert a.post("/forget", body={"tag": "ann"}, cast_to=object)["erased"]["jobs"] == 3


def test_forgetting_a_user_ends_their_batch_and_leaves_nothing(reame_home):
    with scripted_engine() as engine, hosting(engine) as server:
        client = server.client
        under_way(client, start(client, MANY))
        engine.forget("ann")
        later = ended(client, start(client, [request_line("a", "another's")]))
        assert [batch.id for batch in client.batches.list()] == [later.id]
        assert len(client.files.list().data) == 2
    assert not files_holding(reame_home, "row 1")


def test_retention_spares_only_an_unfinished_batch(many_never_ends, hosted, reame_home):
    client = hosted.client
    ended(client, start(client, [request_line("a", "x")]))
    running = start(client, MANY)
    under_way(client, running)
    JobStore(reame_home).expire(time.time() + 1)
    assert ([batch.id for batch in client.batches.list()], client.files.list().data) == ([running.id], [])


def test_a_servers_labels_apply_to_requests_that_choose_no_form(tmp_path, tiny_model):
    with serving(tmp_path, "run", tiny_model("llama"), "--labels", "up,down") as server:
        assert server.chat("Hi").classification["label"] in ("up", "down")
        assert server.chat("Hi", labels=["a", "b"]).classification["label"] in ("a", "b")
        assert "classification" not in server.chat("Hi", response_format={"type": "text"}).to_dict()


def test_the_text_that_a_crash_left_in_an_ended_batch_is_removed(reame_home):
    with scripted_engine() as engine:
        with hosting(engine) as server:
            batch = ended(server.client, start(server.client, [request_line("a", "x")]))
        for name in ("content", "answers.sqlite"):
            (JobStore(reame_home).folder(batch.id) / name).write_text("left behind")
        with hosting(engine):
            wait_until(lambda: not any(JobStore(reame_home).folder(batch.id).glob("[ac]*")))
    assert not files_holding(reame_home, "left behind")
