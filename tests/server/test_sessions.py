import openai
import pytest

from tests.support.server import cached, serving, wait_until

NOTES = " ".join(f"Room {n} has {n * 3} chairs." for n in range(10))


def create(server):
    return server.http.post("/v1/sessions").raise_for_status().json()["id"]


def read(server, session):
    return server.http.get(f"/v1/sessions/{session}").raise_for_status().json()


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def test_a_chat_goes_on_as_if_its_history_had_been_sent(tiny_server):
    session = create(tiny_server)
    first = tiny_server.chat(NOTES, session=session)
    chunks = tiny_server.chat("And then?", session=session, stream=True)
    messages = read(tiny_server, session)["messages"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user", "assistant"]
    assert chunks[-1].timings["cache_n"] >= first.usage.prompt_tokens - 1

    cold = tiny_server.chat("", messages=messages[:-1], cache_prompt=False).choices[0].message.content
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == messages[-1]["content"] == cold
    )


def test_a_completion_follows_the_last_one(tiny_server):
    fields = {"model": "", "max_tokens": 3, "temperature": 0, "extra_body": {"session": create(tiny_server)}}
    first, second = (tiny_server.client.completions.create(prompt=text, **fields) for text in (NOTES, "more"))
    assert second.usage.prompt_tokens == first.usage.total_tokens + len("more")
    with pytest.raises(openai.BadRequestError, match="raw prompts"):
        tiny_server.chat("Hi", **fields["extra_body"])


@pytest.mark.parametrize("family", ["llama", "qwen35"])
def test_a_saved_session_survives_a_kill_and_needs_no_prefill(tmp_path, tiny_model, family):
    command = ("run", tiny_model(family), "--cache-mb", 0)  # So that the KV can only be the session's own.
    with serving(tmp_path, *command) as server:
        session = create(server)
        server.chat(NOTES, session=session)
        saved = server.http.post(f"/v1/sessions/{session}/save").json()
        unsaved = server.chat("And then?", session=session)
        assert (saved["unsaved_changes"], read(server, session)["unsaved_changes"]) == (False, True)
        server.kill()
    with serving(tmp_path, *command) as server:
        assert server.http.post(f"/v1/sessions/{session}/load").json() == saved
        assert server.metric("reame_tokens_computed_total") <= 1
        again = server.chat("And then?", session=session)
    assert cached(again) == saved["tokens"] > len(NOTES)
    assert again.choices == unsaved.choices


def test_a_session_that_is_gone_or_never_was_is_a_404(tiny_server):
    http, deleted = tiny_server.http, create(tiny_server)
    http.post(f"/v1/sessions/{deleted}/save").raise_for_status()
    assert http.delete(f"/v1/sessions/{deleted}").json()["deleted"]
    for session in (deleted, "%2E%2E", "%00", "%FF", "x" * 500):
        path = f"/v1/sessions/{session}"
        for response in (
            *(http.get(path), http.delete(path), http.post(f"{path}/save"), http.post(f"{path}/load")),
            http.post("/v1/completions", json={"prompt": "a", "session": session, "stream": True}),
        ):
            assert refusal(response) == (404, "session_not_found")


def test_loading_what_was_never_saved_is_a_400(tiny_server):
    response = tiny_server.http.post(f"/v1/sessions/{create(tiny_server)}/load", json={})
    assert refusal(response) == (400, "session_not_saved")


def test_fields_for_a_new_session_are_refused_and_not_dropped(tiny_server):
    assert refusal(tiny_server.http.post("/v1/sessions", json={"messages": []})) == (400, "unknown_parameter")


def test_a_busy_session_is_refused_without_a_retry_and_freed_when_its_client_leaves(server):
    session = create(server)
    fields = {"model": "", "prompt": "Once", "extra_body": {"session": session, "ignore_eos": True}}
    with server.client.completions.create(**fields, stream=True):
        with pytest.raises(openai.APIStatusError) as busy:
            server.client.with_options(max_retries=2).completions.create(**fields)
        assert (busy.value.status_code, busy.value.code) == (423, "session_busy")
        assert busy.value.request.headers["x-stainless-retry-count"] == "0"
    wait_until(lambda: server.http.post(f"/v1/sessions/{session}/save").is_success)
    assert read(server, session)["tokens"] == 0


def test_a_save_that_the_disk_refuses_says_so_and_loses_nothing(tmp_path, tiny_model):
    with serving(tmp_path, "run", tiny_model("llama")) as server:
        session = create(server)
        server.chat("Hi", session=session)
        (tmp_path / "sessions").write_text("in the way")
        assert refusal(server.http.post(f"/v1/sessions/{session}/save")) == (500, "storage_failed")
        (tmp_path / "sessions").unlink()
        assert len(server.http.post(f"/v1/sessions/{session}/save").json()["messages"]) == 2
