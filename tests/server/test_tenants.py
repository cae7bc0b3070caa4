import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from reame.config import load_settings
from reame.errors import ConfigError
from reame.server.keys import Caller, Keys
from reame.sessions import table
from tests.support.hosted import hosting
from tests.support.scripted import ByteTokenizer, scripted_engine
from tests.support.server import PATIENCE, serving, wait_until

KEYS = """
[ann]
key = key-of-ann
max_queue = 2
[bob]
key = key-of-bob
[boss]
key = key-of-boss
admin = yes
"""
DOCUMENT = "A document that is several blocks long, and the same for all. "


@pytest.fixture
def key_file(tmp_path):
    (path := tmp_path / "keys.ini").write_text(KEYS)
    return path


@pytest.fixture
def shared(key_file):
    with scripted_engine() as engine, hosting(engine, key_file=key_file) as server:
        yield server


def call(server, who, path, method=None, **body):
    headers = {"Authorization": f"Bearer key-of-{who}"}
    return server.http.request(
        method or ("POST" if body else "GET"), path, json=body or None, headers=headers
    )


def reused(server, who, question, **fields):
    reply = call(server, who, "/v1/completions", prompt=DOCUMENT + question, max_tokens=1, **fields).json()
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_tenants_share_nothing_but_what_an_admin_warms_as_public(shared):
    assert [reused(shared, who, q) for who, q in [("ann", "1"), ("ann", "2"), ("bob", "3")]] == [
        0,
        len(DOCUMENT),
        0,
    ]
    assert call(shared, "bob", "/v1/warm", prompt=DOCUMENT, public=True).status_code == 403
    assert call(shared, "boss", "/v1/warm", prompt=DOCUMENT, public=True).status_code == 200
    assert reused(shared, "boss", "4") == reused(shared, "bob", "5", cache_salt="new") == len(DOCUMENT)


def test_a_session_and_a_response_are_their_tenants_alone(shared):
    session = call(shared, "ann", "/v1/sessions", "POST").json()["id"]
    response = call(shared, "ann", "/v1/responses", input="Hi", max_output_tokens=1).json()["id"]
    for who, status in (("bob", 404), ("boss", 404), ("ann", 200)):
        assert call(shared, who, f"/v1/sessions/{session}").status_code == status
        assert (
            call(shared, who, "/v1/completions", prompt="a", max_tokens=1, session=session).status_code
            == status
        )
        assert call(shared, who, f"/v1/sessions/{session}", "DELETE").status_code == status
        assert call(shared, who, f"/v1/responses/{response}", "DELETE").status_code == status


def test_only_an_admin_forgets_across_tenants(shared):
    reused(shared, "ann", "1", user="u")
    assert not any(call(shared, "bob", "/v1/forget", tag="u").json()["erased"].values())
    assert call(shared, "boss", "/v1/forget", tag="u").json()["erased"]["blocks"] > 0


def test_only_an_admin_sees_across_tenants(shared):
    call(shared, "ann", "/v1/completions", prompt="abc", max_tokens=5, n=2, seed=1)
    assert list(call(shared, "bob", "/v1/usage").json()["tenants"]) == ["bob"]
    used = call(shared, "boss", "/v1/usage").json()["tenants"]["ann"]
    assert (used["requests"], used["prompt_tokens"], used["completion_tokens"], used["queued"]) == (
        1,
        3,
        10,
        0,
    )
    assert call(shared, "ann", "/metrics").status_code == 403
    assert "reame_time_to_first_token_seconds_count 1.0" in call(shared, "boss", "/metrics").text


def test_a_tenant_that_keeps_the_tokenizer_busy_holds_up_no_other(key_file):
    release = threading.Event()

    class Slow(ByteTokenizer):
        def encode(self, text, *, begins=True):
            if text == "huge":
                release.wait()
            return super().encode(text)

    paths = ["/tokenize", "/v1/completions"] * 40
    as_bob = {"headers": {"Authorization": "Bearer key-of-bob"}, "timeout": PATIENCE, "trust_env": False}
    with (
        scripted_engine(tokenizer=Slow()) as engine,
        hosting(engine, key_file=key_file) as server,
        # In a shared client, one thread may close the idle connection that another has just taken.
        httpx.Client(base_url=server.url, **as_bob) as bob,
        ThreadPoolExecutor(len(paths)) as pool,
    ):
        try:
            held = [pool.submit(bob.post, path, json={"prompt": "huge"}) for path in paths]
            wait_until(lambda: call(server, "bob", "/v1/usage").json()["tenants"]["bob"]["queued"] == 80)
            assert call(server, "ann", "/tokenize", prompt="ab").json()["count"] == 2
            assert call(server, "ann", "/v1/completions", prompt="a", max_tokens=1).status_code == 200
        finally:
            release.set()
        assert {each.result().status_code for each in held} == {200}


def test_only_a_response_that_is_stored_pushes_out_an_older_one(shared, monkeypatch):
    monkeypatch.setattr(table, "_MOST_BRANCHES", 2)

    def respond(**fields):
        return call(shared, "ann", "/v1/responses", input="Hi", max_output_tokens=1, **fields)

    first = respond().json()["id"]
    for _ in range(3):
        assert respond(temperature=-1).status_code == 400
        call(shared, "ann", f"/v1/responses/{respond().json()['id']}", "DELETE").raise_for_status()
        assert respond(previous_response_id=first, store=False).status_code == 200
    for _ in range(2):
        respond().raise_for_status()
    assert respond(previous_response_id=first).json()["error"]["code"] == "previous_response_not_found"


def test_the_key_file_is_read_again(shared, key_file):
    reused(shared, "ann", "1")
    key_file.write_text(KEYS.replace("key-of-ann", "key-of-anna"))
    assert call(shared, "ann", "/v1/models").status_code == 401
    assert reused(shared, "anna", "2") == len(DOCUMENT)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("[bob]\nkey-of-carl\n")])
def test_a_broken_or_deleted_key_file_leaves_only_the_api_key_valid(key_file, caplog, spoil):
    keys = Keys(load_settings({"key_file": key_file, "api_key": "owner"}))
    spoil(key_file)
    assert [keys.caller(key) for key in ("key-of-ann", "key-of-boss", "")] == [None] * 3
    assert keys.caller("owner").admin
    assert caplog.text.count("None of its keys") == 1
    assert "key-of" not in caplog.text
    key_file.write_text(KEYS)
    assert keys.caller("key-of-ann").tenant == "ann"


@pytest.mark.parametrize(
    "text",
    [
        "key = s3cret",
        "[a]\ns3cret",
        "[a]\ns3cret = 1",
        "[a]\nkey = s3cret\n[b]\nkey = s3cret",
        "[Acme]\nkey = k\nadmin = true\n[acme]\nkey = s3cret",
        "[s3cret!]\nkey = k",
    ],
)
def test_a_bad_key_file_is_refused_by_line_and_never_quoted(key_file, text):
    key_file.write_text(text)
    with pytest.raises(ConfigError, match="line") as refusal:
        Keys(load_settings({"key_file": key_file}))
    assert "s3cret" not in str(refusal.value)


def test_an_empty_value_in_the_key_file_is_unset_and_lets_nobody_in(key_file):
    key_file.write_text("[a]\nkey =\nkey = k\nadmin =\nmax_queue =\n")
    settings = load_settings({"key_file": key_file})
    keys = Keys(settings)
    assert keys.caller("k") == Caller("a", admin=False, max_queue=settings.max_queue)
    assert keys.caller("") is None


def test_a_full_queue_is_a_429_for_that_tenant_and_a_slow_reader_holds_up_nobody(smollm2, key_file):
    body = b'{"prompt": "a", "stream": true, "ignore_eos": true, "logprobs": 20}'
    head = b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer key-of-ann\r\n"
    with serving(key_file.parent, "run", smollm2, "--key-file", key_file) as server:
        with ExitStack() as unread:
            for _ in range(2):
                reader = unread.enter_context(socket.create_connection(("127.0.0.1", server.port)))
                reader.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body) + body)
            wait_until(lambda: call(server, "ann", "/v1/usage").json()["tenants"]["ann"]["queued"] == 2)
            refused = call(server, "ann", "/v1/completions", prompt="a")
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "5")
            assert call(server, "bob", "/v1/completions", prompt="a", max_tokens=2).status_code == 200
        wait_until(
            lambda: call(server, "ann", "/v1/completions", prompt="a", max_tokens=1).status_code == 200
        )
        assert (
            call(server, "ann", "/v1/completions", prompt="a", n=3).json()["error"]["code"]
            == "too_many_generations"
        )
        assert "key-of" not in server.log.read_text()


def test_a_request_leaves_one_log_line_without_its_text(shared, caplog):
    caplog.set_level(logging.INFO, "reame.requests")
    call(shared, "ann", "/v1/completions", prompt="secret", max_tokens=2, user="secret")
    call(shared, "ann", "/secret?secret")
    wait_until(lambda: len(caplog.messages) == 2)
    assert caplog.messages[0].startswith(
        "POST /v1/completions 200 from=127.0.0.1 tenant=ann prompt=6 cached=0 generated=2"
    )
    assert "secret" not in caplog.text


def test_a_foreign_host_is_refused_until_it_is_allowed():
    with scripted_engine() as engine, hosting(engine, allowed_hosts="llm.example") as server:
        for host in ("other.example", "", "localhost.example"):
            refused = server.http.get("/v1/models", headers={"Host": host})
            assert refused.status_code == 403
            assert "allowed_hosts" in refused.json()["error"]["message"]
        for host in ("LLM.example:8080", "localhost:1", "[::1]:8080", "127.0.0.1"):
            assert server.http.get("/v1/models", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("allowed", [None, "https://app.example"])
def test_cors_is_off_until_it_is_configured(allowed):
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    with scripted_engine() as engine, hosting(engine, allowed_origins=allowed, api_key="k") as server:
        answer = httpx.options(f"{server.url}/v1/completions", headers=asking, trust_env=False)
        assert answer.headers.get("access-control-allow-origin") == allowed
        assert server.http.get("/v1/models", headers={"Origin": "https://other.example"}).status_code == 403
