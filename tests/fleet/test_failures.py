import math
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import redis

from reame import ConfigError, Engine
from reame.memory.fleet.connection import Connection
from reame.memory.fleet.costs import Costs
from tests.memory.helpers import ask, cached, prose, start
from tests.support.server import run_reame, wait_until
from tests.support.stores import free_port, running_store

DOCUMENT = prose(1, 83)


def shared_of(engine):
    return engine._runtime.memory.tiers.shared


def is_shared(node, **settings):
    with node(**settings) as first:
        ask(first, DOCUMENT)
    return cached(node(**settings), DOCUMENT) > 0


def test_killing_the_store_in_mid_run_fails_no_request_and_it_is_filled_again(node, store, caplog):
    engines = [node(replay=True), node(replay=True)]

    def request(number):
        if number == 40:
            store.kill()
        return ask(engines[number % 2], DOCUMENT + prose(number // 4, 30))

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(request, range(120)))) == 120
    wait_until(lambda: not any(shared_of(engine).link.is_up for engine in engines))
    assert caplog.text.count("is out of use") == 2

    store.start()
    wait_until(lambda: shared_of(engines[0]).link.is_up)
    ask(engines[0], DOCUMENT + "again")
    engines[0].close()
    assert cached(node(), DOCUMENT) >= 80
    assert "is back" in caplog.text


def test_only_one_request_waits_for_a_store_that_hangs(node, store, patience, monkeypatch):
    engine = node(replay=True)
    patience.undo()
    asked, really_ask = [], Connection.ask
    monkeypatch.setattr(
        Connection, "ask", lambda link, *rest: asked.append(link.is_up) or really_ask(link, *rest)
    )

    store.signal(signal.SIGSTOP)
    for number in range(5):
        ask(engine, prose(number, 50))

    assert asked.count(True) <= 1
    store.signal(signal.SIGCONT)
    wait_until(lambda: shared_of(engine).link.is_up)


def test_a_store_that_answers_pings_and_not_requests_is_left_alone_for_longer_each_time(monkeypatch):
    link, clock, rests = Connection("redis://127.0.0.1:1", ""), SimpleNamespace(now=0), []
    monkeypatch.setattr("reame.memory.fleet.connection.time", SimpleNamespace(monotonic=lambda: clock.now))
    answered = threading.Event()
    for _ in range(4):
        failed_at = clock.now
        while link.came_up() or not link.is_up:
            clock.now += 1
        rests.append(clock.now - failed_at)
        assert link.ask(answered.wait, patience=0) is None
    answered.set()

    assert rests == [0, 1, 2, 4]


def test_a_node_starts_without_its_store_and_finds_it_later(node, store):
    store.kill()
    engine = node(connects=False)
    ask(engine, DOCUMENT)

    store.start()
    wait_until(lambda: shared_of(engine).link.is_up)


def test_a_full_store_is_still_read(node, store, caplog):
    with node() as first:
        ask(first, DOCUMENT)
    store.client.config_set("maxmemory-policy", "noeviction", "maxmemory", 1)

    with node() as second:
        assert cached(second, DOCUMENT + prose(2, 50)) >= 80
    [warning] = caplog.messages
    assert "takes no more" in warning
    assert len(warning) < 200


def test_eviction_keeps_a_store_within_its_limit(tmp_path):
    with running_store(tmp_path, "--memory-mb", 16) as store:
        for number in range(40):
            store.client.set(str(number), bytes(1 << 20), ex=60)
        assert 0 < store.client.dbsize() < 16
        assert store.client.config_get("bind", "save") == {"bind": "127.0.0.1", "save": "300 1"}


def test_a_store_keeps_its_entries_over_a_restart(node, store):
    with node() as first:
        ask(first, DOCUMENT)
    store.process.terminate()
    store.process.wait()
    store.start()

    assert cached(node(), DOCUMENT) >= 80


def test_a_store_makes_a_private_password_and_keeps_it(store):
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", store.port, retry=None).ping()
    assert (store.home / "arca" / "password").stat().st_mode & 0o777 == 0o600
    before = store.url
    store.kill()
    store.start()
    assert store.url == before


def test_a_password_is_used_and_never_shown(node, tmp_path, caplog):
    password = 'odd "pass@word\n'
    with running_store(tmp_path / "locked", password=password) as locked:
        assert is_shared(node, arca=f"redis://:{quote(password)}@127.0.0.1:{locked.port}")
        wrong = node(arca=f"valkey://:hunter2@127.0.0.1:{locked.port}", connects=False)
        assert cached(wrong, DOCUMENT) == 0
        wait_until(lambda: "password" in caplog.text)
    assert "hunter2" not in caplog.text


def test_tls_is_used_and_its_certificate_is_checked(node, store, tmp_path, caplog):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = ("tls-key-file", str(key), "tls-cert-file", str(certificate))
    store.client.config_set(*files, "tls-auth-clients", "no", "tls-port", port)

    assert is_shared(node, arca=f"rediss://:{store.password}@127.0.0.1:{port}?ssl_ca_certs={certificate}")
    assert cached(node(arca=f"rediss://127.0.0.1:{port}", connects=False), DOCUMENT) == 0
    wait_until(lambda: "certificate verify failed" in caplog.text)


def test_a_read_must_beat_computing_by_the_times_that_were_measured():
    costs = Costs(token_seconds=0.01)
    for _ in range(4):
        costs.pinged(0.02)
    costs.moved(10_000_000, 1.02)

    assert (costs.is_worth(5), costs.is_worth(7)) == (False, True)
    assert (costs.is_worth(1000, 40_000_000), costs.is_worth(1000, 200_000_000)) == (True, False)
    for _ in range(10):
        costs.computed(500, 1.0)
    assert not costs.is_worth(1000, 40_000_000)


def test_a_real_model_reads_from_a_quick_store_and_not_over_a_slow_line(
    store, smollm2, tmp_path, monkeypatch
):
    def probe(shared):
        shared.costs._byte_seconds, shared._probed_at = 0.0, -math.inf
        shared._measure()
        return shared.costs._byte_seconds

    def cached_on(name, line_seconds=0):
        monkeypatch.setenv("REAME_HOME", str(tmp_path / name))
        with Engine(smollm2, arca=store.url, threads=1, context_length=512, replay=False) as engine:
            wait_until(lambda: shared_of(engine).link.is_up)
            shared = shared_of(engine)
            # A single probe may have timed a stall of this machine, and not the line.
            shared.costs._byte_seconds = min(probe(shared) for _ in range(5))
            if line_seconds:
                shared.costs.moved(1 << 20, line_seconds)
            return engine.complete(list(range(1000, 1300)), max_tokens=1).usage.cached_tokens

    assert [cached_on("a"), cached_on("b"), cached_on("c", line_seconds=100)] == [0, 299, 0]


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:1", "redis://", "redis://:hunter2@127.0.0.1:x", "redis://127.0.0.1:1?a=b"]
)
def test_a_wrong_address_is_refused_without_its_password(url):
    with pytest.raises(ConfigError) as refusal:
        start(arca=url)
    assert "hunter2" not in str(refusal.value)


def test_one_machine_needs_none_of_it_and_is_told_what_to_install(tmp_path, tiny_model, monkeypatch):
    for name in ("redis", "ray"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    (rows := tmp_path / "rows.csv").write_text("title\nHello\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    job = (
        "batch",
        tiny_model("llama"),
        rows,
        "-o",
        tmp_path / "out.csv",
        "--prompt",
        "{title}",
        "--max-tokens",
        2,
    )

    assert "'.[arca]'" in run_reame(tmp_path, *job, "--arca", "redis://127.0.0.1:1").stderr
    assert "'.[ray]'" in run_reame(tmp_path, *job, "--ray", "127.0.0.1:1").stderr
    assert "apt install redis-server" in run_reame(tmp_path, "arca").stderr
    assert run_reame(tmp_path, *job).returncode == 0
