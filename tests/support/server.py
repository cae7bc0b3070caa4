"""Runs the real command in a process of its own."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import openai
from prometheus_client.parser import text_string_to_metric_families

from reame.memory.index.tokens import pack
from tests.support.patience import PATIENCE

COMMAND = [sys.executable, "-m", "reame"]


def environment(home, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("REAME_")}
    # One thread: several wait for one another, which is very slow on a machine that has other work.
    # The kernels are named, or with AMX a timing would choose them.
    fixed = {"REAME_THREADS": "1", "REAME_KERNELS": "auto", "HF_HUB_OFFLINE": "1"}
    return inherited | {"REAME_HOME": str(home)} | fixed | variables


def run_reame(home, *args, piped=b""):
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        input=piped,
        capture_output=True,
        env=environment(home),
        timeout=PATIENCE,
    )
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def cached(reply):
    return reply.usage.prompt_tokens_details.cached_tokens


def files_holding(home, text):
    """Where `text` is on disk: as it is, or as the packed tokens of a tiny model, one for each byte."""
    forms = (text.encode(), pack(list(text.encode())), ",".join(map(str, text.encode())).encode())
    # Unlike rglob, os.walk goes on when a running server deletes a folder.
    files = (Path(folder, name) for folder, _, names in os.walk(home) for name in names)
    return [path for path in files if any(form in _content(path) for form in forms)]


def _content(path):
    with suppress(FileNotFoundError):  # A running server may have renamed it.
        return path.read_bytes()
    return b""


class Server:
    def __init__(self, process, log, url, api_key):
        self.process = process
        self.killed = False
        self.log = log
        self.url = url
        self.port = httpx.URL(url).port
        self.api_key = api_key or "any key will do"
        headers = {"Authorization": f"Bearer {self.api_key}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False)
        self.client = openai.OpenAI(
            base_url=f"{url}/v1",
            api_key=self.api_key,
            max_retries=0,
            timeout=PATIENCE,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )

    def chat(self, content, *, stream=False, **fields):
        """A short greedy answer to one message from the user. `fields` go into the request as they are."""
        reply = self.client.chat.completions.create(
            model="",
            messages=[{"role": "user", "content": content}],
            stream=stream,
            extra_body={"temperature": 0, "max_tokens": 4} | fields,
        )
        return list(reply) if stream else reply

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.killed = True

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        [value] = [
            s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels)
        ]
        return value


@contextmanager
def serving(home, *args, api_key=None):
    """Run `reame ARGS --serve` on a free port. It must stop cleanly, and print no traceback and no key."""
    log = home / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*COMMAND, *map(str, args), "--serve", "--port", "0"],
            stdin=subprocess.DEVNULL,
            stderr=output,
            env=environment(home, REAME_API_KEY=api_key or ""),
        )

    def announced():
        assert process.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+(?=/v1)", log.read_text())

    try:
        server = Server(process, log, wait_until(announced)[0], api_key)
        with server.http, server.client:
            server.http.get("/health").raise_for_status()
            yield server
        process.terminate()
        assert process.wait(PATIENCE) == 0 or server.killed, log.read_text()
        assert "Traceback" not in log.read_text()
        assert server.api_key not in log.read_text()
    finally:
        process.kill()
        process.wait()
