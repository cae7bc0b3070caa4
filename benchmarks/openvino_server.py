"""OpenVINO GenAI behind as much of OpenAI's API as the race uses.

It runs on Linux, in a Python that has `openvino-genai`, and imports nothing of Reame's.
"""

import argparse
import ctypes
import itertools
import json
import os
import queue
import sys
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_DRAFT_TOKENS = 7
_LONGEST_NGRAM = 3
_CACHE_GIB = 2

Json = dict[str, Any]


@dataclass(frozen=True)
class Generation:
    handle: Any
    prompt_tokens: int
    reply: Future[Json]


class Pipeline:
    """Continuous batching with prefix caching and prompt lookup. One thread runs it for all the others."""

    def __init__(self, genai: Any, folder: str, settings: dict[str, str]) -> None:
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        scheduler.cache_size = _CACHE_GIB
        properties: Json = {"prompt_lookup": True}
        for name, value in settings.items():
            if hasattr(scheduler, name):
                setattr(scheduler, name, json.loads(value))
            else:
                properties[name] = value
        self._genai = genai
        self._pipeline = genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", properties)
        self._tokenizer = self._pipeline.get_tokenizer()
        self._arrivals: queue.SimpleQueue[tuple[Json, Future[Json]]] = queue.SimpleQueue()
        self._ids = itertools.count()

    def complete(self, request: Json) -> Json:
        reply: Future[Json] = Future()
        self._arrivals.put((request, reply))
        return reply.result()

    def run(self) -> None:
        running: list[Generation] = []
        while True:
            while not running or not self._arrivals.empty():
                running.append(self._start(*self._arrivals.get()))
            self._pipeline.step()
            for generation in list(running):
                if generation.handle.get_status() != self._genai.GenerationStatus.RUNNING:
                    running.remove(generation)
                    generation.reply.set_result(self._completion(generation))

    def _start(self, request: Json, reply: Future[Json]) -> Generation:
        config = self._genai.GenerationConfig()
        config.max_new_tokens = request["max_tokens"]
        config.set_eos_token_id(self._tokenizer.get_eos_token_id())
        config.num_assistant_tokens = _DRAFT_TOKENS
        config.max_ngram_size = _LONGEST_NGRAM
        if form := request.get("response_format"):
            schema = json.dumps(form["json_schema"]["schema"])
            config.structured_output_config = self._genai.StructuredOutputConfig(json_schema=schema)
        prompt = self._tokenizer.apply_chat_template(request["messages"], add_generation_prompt=True)
        tokens = self._tokenizer.encode(prompt, add_special_tokens=False).input_ids
        return Generation(self._pipeline.add_request(next(self._ids), tokens, config), tokens.size, reply)

    def _completion(self, generation: Generation) -> Json:
        [output] = generation.handle.read_all()
        message = {"role": "assistant", "content": self._tokenizer.decode(output.generated_ids)}
        return {
            "choices": [{"message": message, "finish_reason": output.finish_reason.name.lower()}],
            "usage": {
                "prompt_tokens": generation.prompt_tokens,
                "completion_tokens": len(output.generated_ids),
            },
        }


class Server(ThreadingHTTPServer):
    pipeline: Pipeline


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self._reply({})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply(self.server.pipeline.complete(request))

    def _reply(self, body: Json) -> None:
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def leave_the_network() -> None:
    """Move to an empty network namespace. A socket that is already listening goes on working."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        sys.exit(f"Cannot cut OpenVINO off from the network: {os.strerror(ctypes.get_errno())}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("folder", help="a model that optimum-cli exported")
    parser.add_argument(
        "settings", nargs="*", metavar="NAME=VALUE", help="of the scheduler or the CPU plugin"
    )
    options = parser.parse_args()

    server = Server(("127.0.0.1", options.port), Handler)
    leave_the_network()
    sys.modules["openvino_telemetry"] = None  # Without this module, OpenVINO reports nothing.
    import openvino_genai

    settings = dict(setting.split("=", 1) for setting in options.settings)
    server.pipeline = Pipeline(openvino_genai, options.folder, settings)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    server.pipeline.run()  # On the main thread, so that a failure ends the process and the race says why.


if __name__ == "__main__":
    main()
