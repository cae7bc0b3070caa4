import pytest

from tests.support.server import cached, files_holding, run_reame, serving, wait_until

SECRET, OTHER = "xylophone-4417", "marzipan-9052"
TAG = "patient@example.org"


def over_http(server, home):
    erased = server.http.post("/v1/forget", json={"tag": TAG}).raise_for_status().json()["erased"]
    assert erased["sessions"] == 1


def from_another_process(server, home):
    assert "sessions: 1" in run_reame(home, "forget", TAG).stdout


@pytest.mark.parametrize("forget", [over_http, from_another_process])
def test_a_forgotten_user_leaves_no_trace_on_disk_or_in_the_server(tmp_path, tiny_model, forget):
    with serving(tmp_path, "run", tiny_model("llama")) as server:
        server.chat(f"{OTHER} " * 12, user="another", cache_salt="another")
        session = server.http.post("/v1/sessions").json()["id"]
        server.chat(SECRET, user=TAG, session=session)
        server.http.post(f"/v1/sessions/{session}/save").raise_for_status()
        server.chat(f"{SECRET} " * 12, user=TAG)
        assert server.chat(f"{SECRET} " * 12, user=TAG).timings["replayed"]
        wait_until(lambda: files_holding(tmp_path / "cache", SECRET))
        assert files_holding(tmp_path / "sessions", SECRET)

        forget(server, tmp_path)

        assert files_holding(tmp_path, SECRET) == files_holding(tmp_path, TAG) == []
        assert files_holding(tmp_path, OTHER)
        assert server.http.get(f"/v1/sessions/{session}").status_code == 404
        again = server.chat(f"{SECRET} " * 12, user=TAG)
        assert (cached(again), again.timings["replayed"]) == (0, False)
        assert server.chat(f"{OTHER} " * 12, user="another", cache_salt="another").timings["replayed"]


@pytest.mark.parametrize("fields", [{}, {"tag": ""}, {"tag": [TAG]}])
def test_a_bad_tag_is_a_400_that_does_not_repeat_it(tiny_server, fields):
    response = tiny_server.http.post("/v1/forget", json=fields)
    assert (response.status_code, response.json()["error"]["param"]) == (400, "tag")
    assert TAG not in response.text


def test_a_private_server_writes_only_what_was_warmed(tmp_path, tiny_model):
    with serving(tmp_path, "run", tiny_model("llama"), "--private") as server:
        server.http.post("/v1/warm", json={"prompt": f"{OTHER} " * 12}).raise_for_status()
        server.chat(f"{SECRET} " * 12)
    assert files_holding(tmp_path, OTHER)
    assert files_holding(tmp_path, SECRET) == []


def test_retain_expires_all_but_saved_sessions(tmp_path, tiny_model):
    with serving(tmp_path, "run", tiny_model("llama")) as server:
        session = server.http.post("/v1/sessions").json()["id"]
        server.chat(OTHER, session=session)
        server.http.post(f"/v1/sessions/{session}/save").raise_for_status()
        server.chat(f"{SECRET} " * 12)
    assert files_holding(tmp_path, SECRET)
    with serving(tmp_path, "run", tiny_model("llama"), "--retain", "1s") as server:
        wait_until(lambda: not files_holding(tmp_path, SECRET))
        assert server.http.get(f"/v1/sessions/{session}").json()["messages"][0]["content"] == OTHER
