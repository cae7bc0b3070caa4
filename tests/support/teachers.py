"""A stand-in for another OpenAI-compatible server."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def mock_teacher(reply, models=("wise",)):
    """`reply` takes a row's text, and gives the answer: a dict, its text, or an HTTP status."""
    teacher = SimpleNamespace(reply=reply, asked=[], bodies=[], keys=set())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(200, {"object": "list", "data": [{"id": name} for name in models]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            teacher.bodies.append(body)
            teacher.keys.add(self.headers["Authorization"])
            teacher.asked.append(text := body["messages"][-1]["content"])
            if isinstance(said := teacher.reply(text), int):
                self.send(said, {"error": {"message": f"Refused {self.headers['Authorization']}"}})
            else:
                content = said if isinstance(said, str) else json.dumps(said)
                self.send(200, {"choices": [{"message": {"role": "assistant", "content": content}}]})

        def send(self, status, body):
            with suppress(ConnectionError):  # The job may have given up on it.
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        teacher.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield teacher
        finally:
            server.shutdown()
