"""One tenant does all that it can to two servers on loopback, while another makes short requests.

python -m benchmarks.overload [--model MODEL] [--embedder MODEL]

No model both generates and embeds, so there is a server for each, with one thread. The default models are
tiny and generated. They answer so fast that the server's own work is what counts.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks import abuses
from reame.models import resolve
from reame.server.connections import make_room_for_connections
from tests.support.embedders import write_embedder
from tests.support.server import Server, serving
from tests.support.tiny_models import write_tiny_model

_PAUSE_SECONDS = 0.1


class Bystander:
    """The other tenant, and what it sees of one server."""

    def __init__(self, server: Server, *, embeds: bool) -> None:
        self._server = server
        self._embeds = embeds
        self._process = psutil.Process(server.process.pid)
        self._numbers = itertools.count()
        self._ask()  # The first request imports what it needs.
        self._idle_memory = self._process.memory_info().rss
        self._health: list[float] = []
        self._short: list[float] = []
        self._memory: list[int] = []
        self._stopping = 0.0

    def watch(self, seconds: float) -> None:
        probes = [
            lambda: self._health.append(_timed(lambda: self._server.http.get("/health").raise_for_status())),
            lambda: self._short.append(_timed(self._ask)),
            lambda: self._memory.append(self._process.memory_info().rss),
        ]
        deadline = time.monotonic() + seconds

        def repeat(probe: Callable[[], None]) -> None:
            while time.monotonic() < deadline:
                time.sleep(_PAUSE_SECONDS)
                probe()

        with ThreadPoolExecutor(len(probes)) as pool:
            list(pool.map(repeat, probes))

    def stop_server(self) -> None:
        self._server.process.terminate()
        self._stopping = _timed(self._server.process.wait)

    def report(self) -> str:
        half = len(self._memory) // 2
        peaks = [max(each) >> 20 for each in (self._memory[:half], self._memory[half:])]
        return (
            f"  /health        {_spread(self._health)}\n"
            f"  short request  {_spread(self._short)}\n"
            f"  memory         {self._idle_memory >> 20} MiB idle, and by halves at most {peaks}\n"
            f"  SIGTERM        {self._stopping:.1f} s"
        )

    def _ask(self) -> None:
        text = f"{next(self._numbers)}: hello"  # A new one each time, so that no cache has the answer.
        if self._embeds:
            self._server.http.post(abuses.EMBEDDINGS, json={"input": text}).raise_for_status()
        else:
            body = {"messages": [{"role": "user", "content": text}], "max_tokens": 2, "ignore_eos": True}
            self._server.http.post(abuses.CHAT, json=body).raise_for_status()


def _timed(call: Callable[[], object]) -> float:
    start = time.monotonic()
    call()
    return time.monotonic() - start


def _spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s, of {len(seconds)}"


@contextmanager
def _two_tenants(model: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as home:
        (keys := Path(home, "keys.ini")).write_text(f"[heavy]\nkey = {abuses.KEY}\n")
        # With the usual cache, memory would grow for minutes before it showed its bound.
        flags = ("--key-file", keys, "--ram-cache-mb", 32)
        with serving(Path(home), "run", model, *flags, api_key="key-of-light") as server:
            yield server


def measure(model: Path, embedder: Path, seconds: float, *, is_abusive: bool) -> None:
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        servers = [stack.enter_context(_two_tenants(each)) for each in (model, embedder)]
        bystanders = [Bystander(servers[0], embeds=False), Bystander(servers[1], embeds=True)]
        heavy = [abuses.HeavyTenant(server) for server in servers]
        if is_abusive:
            stack.enter_context(abuses.idle_connections(servers[0]))
        with abuses.repeating((abuses.abuses if is_abusive else abuses.plain_load)(*heavy)):
            try:
                list(pool.map(lambda each: each.watch(seconds), bystanders))
                endings = [sorted(each.endings.items()) for each in heavy]
            finally:
                list(pool.map(Bystander.stop_server, bystanders))
    for path, bystander, ended in zip((model, embedder), bystanders, endings, strict=True):
        print(f"{path.stem}, {'every abuse' if is_abusive else 'plain load'}\n{bystander.report()}")
        print("  heavy tenant  ", ", ".join(f"{how} x{count}" for how, count in ended) or "nothing has ended")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a name or a GGUF file")
    parser.add_argument("--embedder", help="likewise")
    parser.add_argument("--seconds", type=float, default=40, help="of each of the two loads")
    arguments = parser.parse_args()
    make_room_for_connections()
    with tempfile.TemporaryDirectory() as folder:
        model, embedder = (
            resolve(name).path if name else None for name in (arguments.model, arguments.embedder)
        )
        model = model or write_tiny_model(Path(folder, "tiny-llama.gguf"), "llama")
        embedder = embedder or write_embedder(Path(folder), "bert")
        for is_abusive in (False, True):
            measure(model, embedder, arguments.seconds, is_abusive=is_abusive)


if __name__ == "__main__":
    main()
