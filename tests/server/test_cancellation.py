import json
import socket

import pytest

from tests.support.server import wait_until

ENDLESS = {"prompt": "Once upon a time", "ignore_eos": True, "temperature": 1}


def send(server, fields, hold_back=0, path="/v1/completions"):
    """Open a connection, send a request on it and read nothing."""
    body = json.dumps(fields).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.api_key}\r\n"
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(f"{head}Content-Length: {len(body) + hold_back}\r\n\r\n".encode() + body)
    return connection


def cancelled(server):
    return server.metric("reame_requests_total", outcome="cancelled")


def wait_for_load(server, running, waiting):
    gauges = ("reame_requests_running", "reame_requests_waiting")
    wait_until(lambda: [server.metric(name) for name in gauges] == [running, waiting])


@pytest.mark.parametrize("stream", [False, True])
def test_leaving_cancels_a_request_that_runs_or_waits(server, stream):
    before = cancelled(server)
    request = ENDLESS | {"stream": stream}
    with send(server, request), send(server, request):
        wait_for_load(server, running=2, waiting=0)
        with send(server, request):
            wait_for_load(server, running=2, waiting=1)
        wait_for_load(server, running=2, waiting=0)
    wait_for_load(server, running=0, waiting=0)
    wait_until(lambda: cancelled(server) == before + 3)


@pytest.mark.parametrize("stream", [False, True])
def test_leaving_stops_a_prefill(server, stream):
    before = server.metric("reame_tokens_computed_total")
    with send(server, {"prompt": list(range(100 + stream, 4000)), "stream": stream}):
        wait_for_load(server, running=1, waiting=0)
    wait_for_load(server, running=0, waiting=0)
    assert server.metric("reame_tokens_computed_total") - before < 3000


def test_leaving_stops_a_warming(server):
    before = server.metric("reame_tokens_computed_total")
    with send(server, {"prompt": list(range(200, 4000))}, path="/v1/warm"):
        wait_for_load(server, running=1, waiting=0)
    wait_for_load(server, running=0, waiting=0)
    assert server.metric("reame_tokens_computed_total") - before < 3000


def test_leaving_before_it_is_tokenised_stops_a_warming(server):
    before = server.metric("reame_tokens_computed_total")
    send(server, {"prompt": "word " * 3500}, path="/v1/warm").close()
    server.http.post("/v1/warm", json={"prompt": "Hi"}).raise_for_status()
    wait_for_load(server, running=0, waiting=0)
    assert server.metric("reame_tokens_computed_total") - before < 3000


def test_leaving_in_the_middle_of_the_body_is_no_error(server):
    send(server, ENDLESS, hold_back=10).close()
    server.client.completions.create(model="", prompt="Hi", max_tokens=1)
    assert "Traceback" not in server.log.read_text()
