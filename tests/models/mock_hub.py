"""A Hugging Face hub on loopback, with faults on demand."""

import hashlib
import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.revisions = {}
        self.latest = {}
        self.requests = 0
        self.transfers = []  # The file and the offset asked for, of each GET.
        self.refusal = None  # A status and an error code, for every request.
        self.busy = {}  # For the number of a request, the Retry-After of a 429.
        self.token = None
        self.honours_ranges = True
        self.gives_hashes = True
        self.faults = []  # One for each coming GET: a status, or a function from the body to its chunks.
        self.released = threading.Event()

    def publish(self, repository, files):
        revision = f"{len(self.revisions) + 1:040x}"
        self.revisions[revision] = files
        self.latest[repository] = revision

    def stall(self, body):
        """A fault: sends half, and the rest once `released` is set."""
        yield body[: len(body) // 2]
        self.released.wait()
        yield body[len(body) // 2 :]


def drop_after(size):
    return lambda body: [body[:size]]


def damage(body):
    return [body[:-1], bytes([body[-1] ^ 1])]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests += 1
        path = unquote(urlsplit(self.path).path)
        if hub.requests in hub.busy:
            self.reply(429, {"Retry-After": hub.busy[hub.requests], "Content-Length": 0})
        elif hub.refusal:
            self.refuse(*hub.refusal)
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.refuse(401, "GatedRepo")
        elif (repository := path.removeprefix("/api/models/")) in hub.latest:
            revision = hub.latest[repository]
            siblings = [{"rfilename": name} for name in hub.revisions[revision]]
            body = json.dumps({"id": repository, "sha": revision, "siblings": siblings}).encode()
            self.reply(200, {"Content-Length": len(body)}, [body])
        elif match := re.fullmatch(r"/[^/]+/[^/]+/resolve/(\w+)/(.+)", path):
            self.send_file(*match.groups())
        else:
            self.refuse(404, "RepoNotFound")

    do_HEAD = do_GET

    def send_file(self, revision, name):
        hub = self.server
        content = hub.revisions[revision][name]
        if self.command == "HEAD":
            headers = {"Content-Length": len(content), "X-Repo-Commit": revision}
            return self.reply(200, headers | ({"ETag": etag(name, content)} if hub.gives_hashes else {}))

        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        hub.transfers.append((name, offset))
        fault = hub.faults.pop(0) if hub.faults else lambda body: [body]
        if isinstance(fault, int):
            return self.refuse(fault, "")
        if not (offset and hub.honours_ranges):
            return self.reply(200, {"Content-Length": len(content)}, fault(content))
        span = f"bytes {offset}-{len(content) - 1}/{len(content)}"
        headers = {"Content-Length": len(content) - offset, "Content-Range": span}
        return self.reply(206, headers, fault(content[offset:]))

    def refuse(self, status, code):
        self.reply(status, {"X-Error-Code": code, "Content-Length": 0})

    def reply(self, status, headers, chunks=()):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in chunks:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


def etag(name, content):
    if name.endswith((".gguf", ".safetensors")):
        return f'"{hashlib.sha256(content).hexdigest()}"'
    return '"' + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() + '"'
