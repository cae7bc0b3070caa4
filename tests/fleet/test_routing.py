"""packaging/haproxy.cfg, in front of three nodes."""

import json
import re
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.memory.helpers import prose
from tests.support.hosted import hosting
from tests.support.scripted import scripted_backend, scripted_engine
from tests.support.server import PATIENCE, wait_until
from tests.support.stores import free_port

CONFIG = Path(__file__).parents[2] / "packaging" / "haproxy.cfg"


@pytest.fixture
def fleet(tmp_path):
    """A node's model is named after its number. While `gate` is clear, no answer gets on."""
    gate = threading.Event()
    gate.set()

    def wait_at_gate(tokens):
        gate.wait(PATIENCE)

    with ExitStack() as stack:
        ports, nodes = {"8080": free_port()}, []
        for number in (1, 2, 3):
            nodes.append(stack.enter_context(ExitStack()))
            engine = scripted_engine(
                scripted_backend(cells=4096), name=str(number), cache_mb=0, draft_sources=[wait_at_gate]
            )
            ports[f"808{number}"] = nodes[-1].enter_context(hosting(stack.enter_context(engine))).port
        (config := tmp_path / "haproxy.cfg").write_text(
            re.sub(r"808\d", lambda m: str(ports[m[0]]), CONFIG.read_text())
        )
        stack.callback(stack.enter_context(subprocess.Popen(["haproxy", "-db", "-f", config])).kill)
        stack.callback(gate.set)
        http = httpx.Client(base_url=f"http://127.0.0.1:{ports['8080']}", timeout=PATIENCE, trust_env=False)
        stack.callback(http.close)

        def is_ready():
            with suppress(httpx.TransportError):
                return http.get("/health").is_success

        wait_until(is_ready)
        yield SimpleNamespace(http=http, nodes=nodes, gate=gate)


def chat(rules, question, **fields):
    messages = [{"role": "system", "content": rules}, {"role": "user", "content": question}]
    return {"model": "", "messages": messages, "max_tokens": 4} | fields


def send(fleet, body, path="/v1/chat/completions"):
    return fleet.http.post(path, json=body).raise_for_status().json()


def test_a_prefix_goes_to_the_node_that_holds_it_and_prefixes_are_spread(fleet):
    homes = []
    for seed in range(24):
        first, *later = (send(fleet, chat(prose(seed, 300), question)) for question in "ABC")
        assert [reply["model"] for reply in later] == [first["model"]] * 2
        assert all(reply["timings"]["cache_n"] >= 300 for reply in later)
        homes.append(first["model"])
    assert set(homes) == {"1", "2", "3"}


def test_a_key_parts_a_raw_prompt_and_a_long_body_are_routed_too(fleet):
    def nodes_of(body_of, path="/v1/chat/completions"):
        return {send(fleet, body_of(prose(seed, 40)), path)["model"] for seed in range(6)}

    rules = prose(0, 300)
    assert len(nodes_of(lambda text: chat(text, "?", prompt_cache_key="one"))) == 1
    assert len(nodes_of(lambda text: chat([{"type": "text", "text": rules}], text))) == 1
    assert len(nodes_of(lambda text: {"prompt": rules + text, "max_tokens": 1}, "/v1/completions")) == 1
    assert len(nodes_of(lambda text: chat(rules, text, metadata={"padding": "x" * 1_000_000}))) == 1


def test_answers_stream_and_a_hot_prefix_spills_over(fleet):
    fleet.gate.clear()
    with ExitStack() as streams:
        firsts, open_lines = [], []
        for _ in range(12):
            body = chat("The same rules", "?", stream=True)
            response = streams.enter_context(fleet.http.stream("POST", "/v1/chat/completions", json=body))
            open_lines.append(lines := response.iter_lines())
            firsts.append(json.loads(next(lines).removeprefix("data: ")))  # No answer can have ended yet.
        fleet.gate.set()
        assert all("data: [DONE]" in list(lines) for lines in open_lines)

    load = Counter(chunk["model"] for chunk in firsts)
    assert max(load.values()) <= 7


def test_a_dead_node_fails_no_request_and_moves_only_its_own_prefixes(fleet):
    def homes():
        return [send(fleet, chat(prose(seed, 50), "?"))["model"] for seed in range(24)]

    before = homes()
    fleet.nodes[1].close()

    after = homes()

    assert "2" in before
    assert all(now == was if was != "2" else now != "2" for was, now in zip(before, after, strict=True))


def test_tasks_stay_on_one_node(fleet):
    send(fleet, {"name": "t"}, "/v1/tasks")
    examples = [{"text": prose(seed, 20), "values": {"kind": "ab"[seed % 2]}} for seed in range(4)]
    send(fleet, {"examples": examples}, "/v1/tasks/t/examples")

    asked = [
        chat(prose(seed, 40), "Hi", **named)
        for seed in range(4)
        for named in ({"task": "t"}, {"model": "task:t"})
    ]
    assert {send(fleet, body)["model"] for body in asked} == {"1"}
    assert all("task:t" in fleet.http.get("/v1/models").text for _ in range(3))


def test_sessions_and_files_stay_on_one_node(fleet):
    session = send(fleet, {}, "/v1/sessions")["id"]
    turns = [{"prompt": prose(seed, 20), "session": session, "max_tokens": 1} for seed in range(6)]

    assert {send(fleet, turn, "/v1/completions")["model"] for turn in turns} == {"1"}
    assert {
        send(fleet, {"input": prose(seed, 20), "max_output_tokens": 16}, "/v1/responses")["model"]
        for seed in range(6)
    } == {"1"}
