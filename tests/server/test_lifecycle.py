import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.server import PATIENCE, serving, wait_until


def test_a_document_is_still_cached_after_a_restart(smollm2, tmp_path):
    document = " ".join(f"Room {n} has {n * 3} chairs." for n in range(24))

    def ask_a_new_server(question):
        with serving(tmp_path, "run", smollm2, "--ctx", 1024) as server:
            messages = [{"role": "user", "content": f"{document}\n{question}"}]
            return server.client.chat.completions.create(model="", messages=messages, max_tokens=1).usage

    assert ask_a_new_server("Which room is the largest?").prompt_tokens_details.cached_tokens == 0
    usage = ask_a_new_server("Why?")
    assert usage.prompt_tokens_details.cached_tokens > usage.prompt_tokens - 10


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_fails_what_is_running_and_stops_cleanly(smollm2, tmp_path, stop):
    endless = {"model": "", "prompt": "Once upon a time", "extra_body": {"ignore_eos": True}}
    with (
        ThreadPoolExecutor() as pool,
        serving(tmp_path, "run", smollm2, "--ctx", 4096) as server,
        socket.create_connection(("127.0.0.1", server.port)) as stalled,
    ):
        stalled.sendall(b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        unstreamed = pool.submit(server.client.completions.create, **endless)
        stream = server.client.completions.create(**endless, stream=True)
        wait_until(lambda: server.metric("reame_requests_running") == 2)
        server.process.send_signal(stop)
        with pytest.raises(openai.APIError, match="shutting down"):
            list(stream)
        assert unstreamed.exception(PATIENCE).status_code == 503
        assert server.process.wait(PATIENCE) == 0
