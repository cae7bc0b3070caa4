"""What a client deletes, tags or asks not to store is not left in the cache."""

import json
import os

import pytest

from reame.batch.store import JobStore
from reame.sessions import table
from tests.memory.helpers import flush, prose, requests_held, traces
from tests.support.batches import request_line
from tests.support.server import files_holding, run_reame, wait_until

SECRET, OTHER = prose(1, 40), prose(2, 40)


@pytest.fixture
def is_cached(engine, reame_home):
    return lambda text: flush(engine) or bool(traces(text, reame_home / "cache"))


def respond(server, text, **fields):
    return server.client.responses.create(model="", input=text, max_output_tokens=4, temperature=0, **fields)


def test_a_deleted_response_leaves_the_cache_and_its_successors_stay(hosted, is_cached):
    first, _ = respond(hosted, SECRET), respond(hosted, OTHER)
    second = respond(hosted, "More", previous_response_id=first.id)
    assert is_cached(SECRET)
    hosted.client.responses.delete(first.id)
    assert (is_cached(SECRET), is_cached(OTHER)) == (False, True)
    assert respond(hosted, "More", previous_response_id=second.id).output


def test_old_responses_give_way_when_the_quota_is_full(hosted, monkeypatch):
    monkeypatch.setattr(table, "_MOST_BYTES", 2000)
    ids = [respond(hosted, prose(n, 400)).id.replace("resp_", "sess_") for n in range(6)]
    assert [hosted.http.get(f"/v1/sessions/{ids[n]}").status_code for n in (0, -1)] == [404, 200]


def start_batch(client, names="a", **fields):
    """Its lines share the secret, and only what rows share is cached."""
    lines = "\n".join(json.dumps(request_line(name, SECRET + name, **fields)) for name in names)
    file = client.files.create(file=("in.jsonl", lines.encode()), purpose="batch")
    return client.batches.create(
        input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
    )


@pytest.mark.parametrize("fields", [{}, {"user": "ann"}])
def test_a_deleted_file_leaves_the_cache_and_its_results_stay(hosted, is_cached, fields):
    client = hosted.client
    batch = start_batch(client, "ab", **fields)
    output = wait_until(lambda: client.batches.retrieve(batch.id).output_file_id)
    assert is_cached(SECRET)
    client.files.delete(batch.input_file_id)
    assert not is_cached(SECRET)
    assert len(client.files.content(output).text.splitlines()) == 2


def test_a_batch_that_outlives_its_file_erases_after_itself(engine, hosted, is_cached):
    client = hosted.client
    with requests_held(engine):
        start_batch(client, max_tokens=1, cache_salt="goes first")
        batch = start_batch(client, "ab", cache_salt="waits")
        client.files.delete(batch.input_file_id)
    wait_until(lambda: client.batches.retrieve(batch.id).output_file_id)
    client.files.delete(client.batches.list().data[-1].input_file_id)
    wait_until(lambda: not is_cached(SECRET))


@pytest.mark.parametrize("tag", ["ann", "id-7"])
def test_a_safety_identifier_is_a_tag_beside_the_user(engine, hosted, is_cached, tag):
    hosted.chat(SECRET, user="ann", safety_identifier="id-7")
    assert is_cached(SECRET)
    engine.forget(tag)
    assert not is_cached(SECRET)


def test_a_safety_identifier_tags_an_uploaded_file(engine, hosted):
    start_batch(hosted.client, safety_identifier="id-7")
    engine.forget("id-7")
    assert hosted.client.files.list().data == []


def test_a_job_is_deleted_though_it_makes_a_file_meanwhile(reame_home, monkeypatch):
    store, rmdir = JobStore(reame_home), os.rmdir
    job = store.create_job(["ann"])

    def just_too_late(*arguments, **options):
        monkeypatch.setattr(os, "rmdir", rmdir)
        (store.folder(job) / "answers.sqlite").touch()
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", just_too_late)
    store.delete(job)
    assert not store.folder(job).exists()


def test_store_false_keeps_a_request_off_the_disk_and_still_reuses_ram(engine, hosted, is_cached):
    engine.tasks.open("t").teach([(prose(n, 20), "ab"[n % 2]) for n in range(10, 16)])
    stored, replies = respond(hosted, OTHER), engine._runtime.memory.tiers.disk.replies
    flush(engine)
    before = replies.totals()
    hosted.chat(SECRET, store=False, n=2, temperature=1)
    respond(hosted, SECRET, store=False, previous_response_id=stored.id)
    hosted.chat(SECRET, store=False, task="t")
    hosted.chat(SECRET, store=False, labels=["a", "b"])
    assert hosted.chat(SECRET, store=False).usage.prompt_tokens_details.cached_tokens > len(SECRET)
    assert (is_cached(SECRET), is_cached(OTHER)) == (False, True)
    assert replies.totals() == before


def test_store_false_is_refused_in_a_session(hosted):
    session = hosted.http.post("/v1/sessions").json()["id"]
    refused = hosted.http.post("/v1/completions", json={"prompt": "a", "session": session, "store": False})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "store")


def test_what_is_asked_at_the_terminal_can_be_forgotten(tmp_path, tiny_model):
    run_reame(tmp_path, "run", tiny_model("llama"), SECRET * 3, "--max-tokens", 1).check_returncode()
    assert files_holding(tmp_path, SECRET[:16])
    run_reame(tmp_path, "forget", "terminal").check_returncode()
    assert not files_holding(tmp_path, SECRET[:16])
