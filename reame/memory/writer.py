"""The thread that does the cache's slow work, where no request waits for it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import islice, takewhile

from reame.host.threads import own_thread
from reame.memory.ownership import Origin, Scope

log = logging.getLogger("reame")

# While the model runs it has every core, and a write slows it. Writes wait this long for a pause.
_PATIENCE_SECONDS = 5
_REST_SECONDS = 30
_WARNING_INTERVAL_SECONDS = 600
_OPERATION_BYTES = 4096
# A commit writes every page that it changed, tens of kilobytes for one row. This many hold the index's lock
# for some tens of milliseconds.
_MOST_JOINED = 256


@dataclass(frozen=True)
class Operation:
    run: Callable[[], object]
    origin: Origin | None = None
    """Whose text it would store."""
    size: int = 0
    """The size of the block that it holds while it waits."""
    key: bytes | None = None
    """The block that it stores."""
    joins: bool = False
    """It may share a transaction with others that do."""
    queued_at: float = field(default_factory=time.monotonic)

    @property
    def weight(self) -> int:
        return _OPERATION_BYTES + self.size


class Writer:
    """Runs operations in order. One that fails costs a warning and nothing more."""

    def __init__(
        self, capacity: int, transaction: Callable[[], AbstractContextManager[object]] = nullcontext
    ) -> None:
        self._capacity = capacity
        self._transaction = transaction
        self._changed = threading.Condition()
        self._operations: deque[Operation] = deque()
        self._current: Operation | None = None
        self._size = 0
        self.model_busy = False
        self._hurry = False
        self._closed = False
        self._failed_at = self._warned_at = -float("inf")
        self._thread = own_thread("reame-writer", self._work)
        self._thread.start()

    def submit(self, operation: Operation, *, hurry: bool = False) -> bool:
        """False when the queue is full. With `hurry` it is always taken, and the queue runs at once."""
        with self._changed:
            if self._closed or (
                self._operations and self._size + operation.weight > self._capacity and not hurry
            ):
                return False
            self._operations.append(operation)
            self._size += operation.weight
            self._hurry |= hurry
            self._changed.notify_all()
        return True

    def pending_keys(self) -> set[bytes]:
        with self._changed:
            return {
                operation.key
                for operation in (self._current, *self._operations)
                if operation and operation.key
            }

    def discard(self, scope: Scope) -> None:
        with self._changed:
            self._operations = deque(t for t in self._operations if not (t.origin and scope.covers(t.origin)))
            self._size = sum(operation.weight for operation in self._operations)

    def set_model_busy(self, busy: bool) -> None:
        with self._changed:
            self.model_busy = busy
            self._changed.notify_all()

    def flush(self) -> None:
        """Returns once all that was submitted before has run."""
        done = threading.Event()
        if self.submit(Operation(done.set), hurry=True):
            done.wait()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    @property
    def resting(self) -> bool:
        """After a failure the disk gets a rest, so that a full one is not offered every block."""
        return time.monotonic() - self._failed_at < _REST_SECONDS

    def warn(self, error: OSError) -> None:
        if time.monotonic() - self._warned_at >= _WARNING_INTERVAL_SECONDS:
            self._warned_at = time.monotonic()
            log.warning("The cache on disk is failing (%s). Answers stay right, but less is reused.", error)

    def _work(self) -> None:
        while operations := self._next():
            try:
                self._run(operations)
            except OSError as error:
                self._failed_at = time.monotonic()
                self.warn(error)
                self.discard(Scope())  # Each would fail too, perhaps after a long wait for a lock.
            except Exception:
                log.exception("The cache could not be updated.")
            del operations  # Or its block would stay in memory until the next operation.

    def _run(self, operations: list[Operation]) -> None:
        with self._transaction() if operations[0].joins else nullcontext():
            for operation in operations:
                operation.run()

    def _next(self) -> list[Operation]:
        with self._changed:
            self._current = None
            while (delay := self._delay()) != 0:
                if self._closed:
                    return []
                self._changed.wait(delay)
            self._current = self._operations[0]
            joined = takewhile(lambda operation: operation.joins, islice(self._operations, _MOST_JOINED))
            taken = [self._operations.popleft() for _ in range(len(list(joined)) or 1)]
            self._size -= sum(operation.weight for operation in taken)
            self._hurry &= bool(self._operations)
            return taken

    def _delay(self) -> float | None:
        """How long the first operation may still wait; None when there is none."""
        if not self._operations:
            return None
        if self._closed or self._hurry or not self.model_busy or 2 * self._size > self._capacity:
            return 0
        return max(0, self._operations[0].queued_at + _PATIENCE_SECONDS - time.monotonic())
