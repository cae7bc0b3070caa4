"""The priority at which a fit uses the model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from reame.errors import GenerationError
from reame.tasks.cancellation import Cancellation


class Pace:
    """It gives way to every request, until one has to wait for it. A busy server would never finish it."""

    def __init__(self, closing: Cancellation) -> None:
        self.closing = closing
        self._lock = threading.Lock()
        self._tier = "flex"
        self._attempt = Cancellation()

    def hurry(self) -> None:
        with self._lock:
            if self._tier == "flex":
                self._tier = "default"
                self._attempt.cancel()

    @contextmanager
    def attempt(self) -> Iterator[tuple[str, Cancellation]]:
        """The tier to work at. A hurry cuts the block short, for the caller to try what is left again."""
        with self._lock:
            tier, self._attempt = self._tier, (stop := Cancellation())
        try:
            with self.closing.stopping(stop.cancel):
                yield tier, stop
        except GenerationError:
            if tier == self._tier or self.closing.cancelled:
                raise
