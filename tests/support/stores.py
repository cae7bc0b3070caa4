"""A real Redis or Valkey on loopback, started by `reame arca`."""

import itertools
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import quote

import redis

from tests.support.server import COMMAND, environment, wait_until

# The system hands out ports from 32768 up, so another test could get such a one before its server has
# started, or while it is down. Each process has a hundred of its own below those.
_FIRST_PORT = 10_000 + os.getpid() % 220 * 100
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 100))


def free_port():
    for port in itertools.islice(_PORTS, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


class Store:
    def __init__(self, home, *flags, password=None):
        self.home, self.port = home, free_port()
        self._flags, self._password = flags, password

    def start(self):
        self.process = subprocess.Popen(
            [*COMMAND, "arca", "--port", str(self.port), *map(str, self._flags)],
            stdout=subprocess.DEVNULL,
            env=environment(self.home, REAME_ARCA_PASSWORD=self._password or ""),
        )

        def answers():
            assert self.process.poll() is None
            with suppress(redis.ConnectionError, FileNotFoundError):
                self.password = self._password or (self.home / "arca" / "password").read_text()
                self.url = f"redis://:{quote(self.password)}@127.0.0.1:{self.port}"
                self.client = redis.Redis("127.0.0.1", self.port, password=self.password, retry=None)
                return self.client.ping()

        wait_until(answers)

    def signal(self, number):
        os.kill(self.process.pid, number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def names(self, kind):
        return sorted(self.client.keys(f"*:{kind}:*"))

    def snapshot(self):
        """All that it holds, as it would lie on its disk."""
        self.client.save()
        return (self.home / "arca" / f"store-{self.port}.rdb").read_bytes()


@contextmanager
def running_store(home, *flags, password=None):
    store = Store(home, *flags, password=password)
    try:
        store.start()
        yield store
    finally:
        store.kill()
