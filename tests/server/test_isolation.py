"""One tenant can neither hold up nor exhaust the rest."""

import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import openai
import pytest

from reame.batch.background import uploads
from reame.batch.store import JobStore
from reame.protocol import logprobs
from reame.protocol.endpoints import CHAT
from reame.server import connections, router, shares
from reame.server.routes import files
from tests.support.batches import request_line
from tests.support.hosted import hosting
from tests.support.scripted import ByteTokenizer, scripted_engine
from tests.support.server import PATIENCE, wait_until

SHORT = {"prompt": "a", "max_tokens": 1}


@pytest.fixture
def serve(tmp_path):
    (keys := tmp_path / "keys.ini").write_text("[ann]\nkey = ann\n[bob]\nkey = bob\n")
    with ExitStack() as stack:

        def start(tokenizer=None, **settings):
            engine = stack.enter_context(scripted_engine(tokenizer=tokenizer))
            return stack.enter_context(hosting(engine, key_file=keys, **settings))

        yield start


def post(server, who, body, path="/v1/completions"):
    return server.http.post(path, json=body, headers={"Authorization": f"Bearer {who}"})


@contextmanager
def connected(server, sent=b"", count=1):
    with ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        peers = [stack.enter_context(socket.create_connection(address, PATIENCE)) for _ in range(count)]
        for peer in peers:
            peer.sendall(sent)
        yield peers


def half_a_request(size):
    head = b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ann\r\n"
    return head + b"Content-Length: 999999\r\n\r\n" + b" " * size


def is_dropped(peer):
    with suppress(ConnectionResetError):
        return peer.recv(1) == b""
    return True


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHost: loc"])
def test_headers_that_do_not_come_are_not_waited_for(serve, monkeypatch, sent):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.2)
    with connected(serve(), sent) as [peer]:
        assert is_dropped(peer)


def test_a_body_that_stalls_gets_a_408(serve, monkeypatch):
    monkeypatch.setattr(shares, "BODY_SECONDS", 0.05)
    with connected(serve(), half_a_request(1)) as [peer]:
        assert peer.recv(4096).startswith(b"HTTP/1.1 408")


def test_at_the_limit_the_longest_silent_connection_gives_way_and_no_request_does(serve, monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 10 * PATIENCE)
    server = serve(most_connections=64)
    head = half_a_request(0).replace(b"Content-Length: 999999", b"Expect: 100-continue\r\nContent-Length: 2")
    with connected(server, head) as [busy], ExitStack() as stack:
        assert busy.recv(4096).startswith(b"HTTP/1.1 100")
        silent = [stack.enter_context(connected(server))[0] for _ in range(70)]
        assert post(server, "bob", SHORT).status_code == 200
        assert is_dropped(silent[0])
        busy.sendall(b"{}")
        assert busy.recv(4096).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(("limit", "value"), [("_BODY_BYTES", 2000), ("_SPARE_REQUESTS", 2)])
def test_half_sent_requests_fill_only_their_tenants_share(serve, monkeypatch, limit, value):
    monkeypatch.setattr(shares, limit, value)
    server = serve(max_queue=1)
    with connected(server, half_a_request(700), count=3):
        wait_until(lambda: post(server, "ann", SHORT).status_code == 429)
        assert post(server, "bob", SHORT).status_code == 200
    wait_until(lambda: post(server, "ann", SHORT).status_code == 200)


SCORED = {"messages": [{"role": "user", "content": "a"}], "logprobs": True, "top_logprobs": 20, "seed": 1}


@pytest.mark.parametrize(
    ("module", "name", "body"),
    [
        (router, "parse", SCORED | {"max_tokens": 1, "user": "u" * 10_000}),
        (logprobs, "for_chat", SCORED | {"max_tokens": 40, "n": 2}),
        (logprobs, "for_chat", SCORED | {"max_tokens": 40, "stream": True}),
    ],
)
def test_what_is_large_is_parsed_and_worded_beside_the_event_loop(serve, monkeypatch, module, name, body):
    server, entered, release = serve(), threading.Event(), threading.Event()
    post(server, "ann", body, "/v1/chat/completions")  # A replayed stream comes in one large piece.
    work = getattr(module, name)

    def held(*arguments):
        if not entered.is_set():
            entered.set()
            release.wait()
        return work(*arguments)

    monkeypatch.setattr(module, name, held)
    with ThreadPoolExecutor() as pool:
        large = pool.submit(post, server, "ann", body, "/v1/chat/completions")
        try:
            assert entered.wait(PATIENCE)
            assert post(server, "bob", SHORT).status_code == 200
        finally:
            release.set()
    assert large.result().text.count('"top_logprobs"') == body["max_tokens"] * body.get("n", 1)
    assert body.get("stream") or len(large.result().json()["choices"]) == body.get("n", 1)


def test_a_client_that_leaves_during_tokenising_frees_its_place_at_once(serve):
    entered, release = threading.Event(), threading.Event()

    class Slow(ByteTokenizer):
        def encode(self, text, *, begins=True):
            if text == "slow":
                entered.set()
                release.wait()
            return super().encode(text)

    server, body = serve(Slow(), max_queue=1), b'{"prompt": "slow"}'
    try:
        with connected(server, half_a_request(0).replace(b"999999", b"%d" % len(body)) + body):
            assert entered.wait(PATIENCE)
        wait_until(lambda: post(server, "ann", SHORT).status_code == 200)
    finally:
        release.set()


def test_no_more_of_a_prediction_is_tokenised_than_could_be_drafted():
    lengths = []

    class Counting(ByteTokenizer):
        def encode(self, text, *, begins=True):
            lengths.append(len(text))
            return super().encode(text)

    with scripted_engine(tokenizer=Counting()) as engine:
        engine.complete("a", max_tokens=1, prediction="x" * 1_000_000)
    assert sum(lengths) < 20_000


def upload(client, line):
    return client.files.create(file=("in.jsonl", json.dumps(line).encode()), purpose="batch")


def test_a_batch_line_cannot_ask_for_more_than_the_queue_holds(serve):
    client = serve(max_queue=2).client.with_options(api_key="ann")
    file = upload(client, request_line("a", "x", n=3))
    batch = client.batches.create(
        input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
    )
    errors = wait_until(lambda: client.batches.retrieve(batch.id).error_file_id)
    assert client.files.content(errors).json()["error"]["code"] == "too_many_generations"


def test_uploads_have_a_quota_for_each_tenant(serve):
    server, line = serve(tenant_disk_mb=1), request_line("a", "x" * 600_000)
    ann, bob = (server.client.with_options(api_key=who) for who in ("ann", "bob"))
    first = upload(ann, line)
    with pytest.raises(openai.BadRequestError, match="tenant_disk_mb"):
        upload(ann, line)
    upload(bob, line)
    ann.files.delete(first.id)
    upload(ann, line)


def test_a_file_that_is_being_deleted_is_left_out_of_the_list(serve, reame_home):
    client = serve().client.with_options(api_key="ann")
    going, staying = (upload(client, request_line("a", "x")) for _ in range(2))
    (JobStore(reame_home).folder(going.id) / "content").unlink()
    assert [file.id for file in client.files.list()] == [staying.id]


def test_a_stop_leaves_behind_a_batch_that_is_tokenising_and_the_next_server_answers_it(reame_home):
    entered, release = threading.Event(), threading.Event()

    class Slow(ByteTokenizer):
        def chat(self, messages, **options):
            entered.set()
            release.wait()
            return super().chat(messages, **options)

    try:
        with scripted_engine(tokenizer=Slow()) as engine, hosting(engine, batch_patience=0) as server:
            file = upload(server.client, request_line("a", "x"))
            batch = server.client.batches.create(
                input_file_id=file.id, endpoint=CHAT, completion_window="24h"
            )
            assert entered.wait(PATIENCE)
    finally:
        release.set()  # The row now finds its engine closed, which must not become its answer.

    def is_let_go():
        with JobStore(reame_home).claim(batch.id) as is_ours:
            return is_ours

    wait_until(is_let_go)
    with scripted_engine() as engine, hosting(engine) as server:
        wait_until(lambda: server.client.batches.retrieve(batch.id).status == "completed")
        assert server.client.batches.retrieve(batch.id).request_counts.completed == 1


def test_a_body_of_countless_lists_is_refused_unparsed(hosted):
    refused = hosted.http.post("/v1/completions", json=SHORT | {"metadata": [[]] * 500_000})
    assert "500,000" in refused.json()["error"]["message"]


@pytest.mark.parametrize(
    ("content", "words"),
    [(request_line("a", "x" * 3000), "Line 1 reaches"), ([request_line("a", "x")] * 30, "on each line")],
)
def test_no_more_of_an_upload_is_parsed_at_once_than_a_body_may_hold(hosted, monkeypatch, content, words):
    monkeypatch.setattr(uploads, "MOST_BODY_BYTES", 2000)
    with pytest.raises(openai.BadRequestError, match=words):
        upload(hosted.client, content)
    assert list(hosted.client.files.list()) == []


def test_slow_listings_leave_threads_for_other_tenants(serve, monkeypatch):
    server, release = serve(max_queue=1), threading.Event()
    monkeypatch.setattr(shares, "_SPARE_REQUESTS", 49)
    monkeypatch.setattr(files, "find_all", lambda store, prefix, tenant: release.wait() and [])
    listing = b"GET /v1/files HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ann\r\n\r\n"
    try:
        with connected(server, listing, count=60) as peers:
            assert select.select(peers, [], [], PATIENCE)[0]  # One is refused, so 50 are under way.
            assert post(server, "bob", {}, "/v1/sessions").status_code == 200
    finally:
        release.set()
