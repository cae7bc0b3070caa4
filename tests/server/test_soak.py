"""32 clients, 2,000 mixed requests. A fifth leave early, and a tenth are malformed."""

import json
import random
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx

from tests.support.chats import CLOCK
from tests.support.server import PATIENCE, serving, wait_until

CONTEXT = 768
CLIENTS = 32
EXTRAS = [
    {},
    {"n": 3},
    {"conclave": 3},
    {"service_tier": "flex"},
    {"service_tier": "priority"},
    {"cache_prompt": False},
    {"labels": ["yes", "no"]},
    {"grammar": 'root ::= [a-z]+ "."'},
    {"response_format": {"type": "json_object"}},
]
MALFORMED = [
    b"{",
    b"[]",
    b'{"prompt": "a", "n": 0}',
    b'{"prompt": [99999]}',
    b'{"prompt": "a", "grammar": "?"}',
]


def mixed_request(chance):
    text = f"Rule {chance.randrange(4)} is long enough to share. " * 2 + chance.randbytes(8).hex()
    extra = chance.choice(EXTRAS)
    body = {
        "max_tokens": chance.randrange(1, 12),
        "stream": chance.random() < 0.5,
        "seed": chance.randrange(3),
        **extra,
    }
    messages = [{"role": "user", "content": text}]
    return chance.choice(
        [
            ("/v1/completions", body | {"prompt": text}),
            ("/v1/completions", {"prompt": text, "max_tokens": 2, "echo": True, "logprobs": 1}),
            ("/v1/chat/completions", body | {"messages": messages}),
            (
                "/v1/chat/completions",
                {"messages": messages, "max_tokens": 40, "tools": [CLOCK], "tool_choice": "required"},
            ),
            ("/v1/responses", {"input": text, "max_output_tokens": 4, "stream": body["stream"]}),
        ]
    )


def visit(server, http, number):
    chance = random.Random(number)
    path, body = mixed_request(chance)
    if number % 10 == 0:
        return http.post("/v1/completions", content=chance.choice(MALFORMED)).status_code
    if number % 5 == 1:
        content = json.dumps(body).encode()
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(
                f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n".encode()
                + content
            )
            if body.get("stream"):
                connection.recv(1)
        return "left"
    reply = http.post(path, json=body)
    return "failed" if '"error":{' in reply.text else reply.status_code


def visit_together(server, clients, numbers):
    """Threads that share an httpx client may close a connection that another has just taken."""

    def visits(http, first):
        return [visit(server, http, number) for number in numbers[first :: len(clients)]]

    with ThreadPoolExecutor(len(clients)) as pool:
        return [
            outcome for outcomes in pool.map(visits, clients, range(len(clients))) for outcome in outcomes
        ]


def test_nothing_fails_and_nothing_leaks(tiny_model, tmp_path):
    flags = ("--ctx", CONTEXT, "--ram-cache-mb", 4, "--cache-mb", 8)
    with serving(tmp_path, "run", tiny_model("llama"), *flags) as server, ExitStack() as stack:
        options = {"base_url": server.url, "timeout": PATIENCE, "trust_env": False}
        clients = [stack.enter_context(httpx.Client(**options)) for _ in range(CLIENTS)]
        outcomes, resident = Counter(), []
        for start in range(0, 2000, 500):
            outcomes.update(visit_together(server, clients, range(start, start + 500)))
            resident.append(server.metric("process_resident_memory_bytes") / 2**20)
        print(f"Resident after each 500 requests, MiB: {resident}")
        assert outcomes == {200: 1400, "left": 400, 400: 200}

        wait_until(lambda: server.metric("reame_tenant_queued", tenant="default") == 0)
        # A client that leaves frees its place before the engine has heard of it.
        wait_until(
            lambda: server.metric("reame_requests_running") == server.metric("reame_requests_waiting") == 0
        )
        assert server.metric("reame_requests_total", outcome="failed") == 0
        # With one cell leaked, this could never finish. Forgetting then empties the model's memory.
        whole = server.client.completions.create(model="", prompt=[5] * (CONTEXT - 1), user="last")
        assert whole.usage.total_tokens == CONTEXT
        server.http.post("/v1/forget", json={"tag": "last"})
        wait_until(lambda: server.metric("reame_cells_used") == 0)
