"""Keeps linear algebra to one thread, which leaves cores to requests and makes sums repeatable."""

import threading
from contextlib import ExitStack

from threadpoolctl import threadpool_limits


class _OneThread:
    """The limit is the whole process's, so only the last of the fits that overlap may lift it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limit = ExitStack()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


one_thread = _OneThread()
