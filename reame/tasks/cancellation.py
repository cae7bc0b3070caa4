"""Lets any thread stop work that waits for one thing after another."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from reame.errors import GenerationError


class Cancellation:
    def __init__(self) -> None:
        self.cancelled = False
        self._lock = threading.Lock()
        self._stops: list[Callable[[], object]] = []

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            stops = [*self._stops]
        for stop in stops:
            stop()

    def check(self) -> None:
        if self.cancelled:
            raise GenerationError("The task's work was cancelled, or the engine closed.")

    @contextmanager
    def stopping(self, stop: Callable[[], object]) -> Iterator[None]:
        """Calls `stop` on a cancellation within the block, and when the block ends."""
        with self._lock:
            self._stops.append(stop)
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._stops.remove(stop)
            stop()

    def wait(self, future: "Future[Any]", seconds: float | None = None) -> bool:
        """Whether it was done in time."""
        if seconds == 0:
            return future.done()
        woken = threading.Event()
        future.add_done_callback(lambda _: woken.set())
        with self.stopping(woken.set):
            woken.wait(seconds)
        self.check()
        return future.done()
