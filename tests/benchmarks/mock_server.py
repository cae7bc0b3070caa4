"""An OpenAI server with no model, which appends all that happens to it to a journal of JSON lines.

Like Reame, it saves what it has seen under REAME_HOME when it is told to stop, and reports that as cached.
"""

import argparse
import json
import os
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

parser = argparse.ArgumentParser()
for argument in ("name", "journal", "model", "port"):
    parser.add_argument(argument)
parser.add_argument("--fault", choices=["start", "crash", "refuse", "garbage", "mute", "hang"])
parser.add_argument("--together", type=int, default=1, help="answer only when this many requests wait")
parser.add_argument("--bare", action="store_true", help="no /health, /v1/models or cached_tokens")
parser.add_argument("--ballast", type=int, default=0, help="MiB that it holds for a moment")
options = parser.parse_args()
ballast = len(b"x" * (options.ballast << 20))

memory = Path(os.environ["REAME_HOME"]) / "seen.json"
seen = json.loads(memory.read_text()) if memory.exists() else []
together = threading.Barrier(options.together, timeout=20)
loading = iter([503])


def note(event, **details):
    with Path(options.journal).open("a") as journal:
        journal.write(json.dumps({"event": event, "name": options.name, **details}) + "\n")


def stop(*_):
    memory.parent.mkdir(exist_ok=True)
    memory.write_text(json.dumps(seen))
    note("stop")
    os._exit(0)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if options.bare:
            self.reply(404, {})
        elif self.path == "/health":
            self.reply(next(loading, 200), {})
        else:
            self.reply(200, {"data": [{"id": "mock-model"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note("request", path=self.path, **request)
        match options.fault:
            case "crash":
                print("out of memory", flush=True)
                os._exit(9)
            case "refuse":
                return self.reply(400, {"error": "the prompt is too long"})
            case "garbage":
                return self.reply(200, {"hello": "world"})
            case "hang":
                threading.Event().wait()
        text = "".join(message["content"] for message in request["messages"])
        if not text.startswith("Count"):
            together.wait()
        usage = {"prompt_tokens": len(text), "completion_tokens": 0 if options.fault == "mute" else 7}
        if not options.bare:
            cached = max((len(os.path.commonprefix([text, old])) for old in seen), default=0)  # noqa: RUF071
            usage["prompt_tokens_details"] = {"cached_tokens": cached}
        seen.append(text)
        choice = {"message": {"content": "fine"}, "finish_reason": "stop"}
        return self.reply(200, {"choices": [choice], "usage": usage})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


if options.fault == "start":
    sys.exit("cannot load the model")
signal.signal(signal.SIGTERM, stop)
settings = {name: value for name, value in os.environ.items() if name.startswith(("REAME_", "LLAMA_"))}
note("start", model=options.model, settings=settings, pid=os.getpid())
ThreadingHTTPServer(("127.0.0.1", int(options.port)), Handler).serve_forever()
