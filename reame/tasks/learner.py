"""Keeps the fit of one task up to date, on a thread of its own, while the task goes on answering."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

from reame.errors import ReameError, StorageError
from reame.host.threads import own_thread
from reame.memory.erasure.log import Erasure
from reame.memory.ownership import Scope
from reame.runtime.runtime import Runtime
from reame.tasks.cache import FITTED, TaskCache
from reame.tasks.cancellation import Cancellation
from reame.tasks.example_states import ExampleStates
from reame.tasks.examples import example_id
from reame.tasks.fitting import Fit, Fitter
from reame.tasks.history import History
from reame.tasks.pace import Pace
from reame.tasks.stored import StoredTask

# How long answers wait for the fit of what another process has taught, before the last fit stands in.
_PATIENCE_SECONDS = 2


class Learner:
    def __init__(
        self, runtime: Runtime, stored: StoredTask, cache: TaskCache, on_fit: Callable[["Learner"], None]
    ) -> None:
        self.runtime = runtime
        self.stored = stored
        self.cache = cache
        self.history = History(stored)
        self.fit: Fit | None = None
        self.used_at = 0.0
        self._on_fit = on_fit
        self._lock = threading.Lock()
        self._closing = Cancellation()
        self._pace = Pace(self._closing)
        self._fitting: Future[Fit] | None = None
        self._thread: threading.Thread | None = None
        self._patient_until = 0.0
        self._teaching = 0

    def current(self, stop: Cancellation, *, hurry: bool = False, stand_in_for: str | None = None) -> Fit:
        """The fit of the task as it is now. With `hurry`, making it does not give way to other requests.

        If that takes time, the last fit will do for the text `stand_in_for`, unless it knows what has been
        removed, or does not know what was taught of that very text.
        """
        self._closing.check()
        self.runtime.memory.obey_erasures()
        self.used_at = time.time()
        version, _ = self.stored.revision()
        for began_after_this_call in (False, True):
            with self._lock:
                if (last := self.fit) and last.snapshot.version == version:
                    return last
                fitting, pace = self._fitting or self._start(), self._pace
                patience = 0 if self._teaching else max(0, self._patient_until - time.monotonic())
            usable = last if stand_in_for and last and self._can_stand_in(last, stand_in_for) else None
            if usable and not stop.wait(fitting, patience):
                return usable
            if hurry:
                pace.hurry()
            stop.wait(fitting)
            if (fit := fitting.result()).snapshot.version == version or began_after_this_call:
                break
        return fit

    @contextmanager
    def teaching(self) -> Iterator[None]:
        """Until it ends, nobody has been told that the task has changed, so no answer needs to wait."""
        with self._lock:
            self._teaching += 1
        try:
            yield
        finally:
            with self._lock:
                self._teaching -= 1

    def claim(self, ids: Iterable[str]) -> None:
        """Passes the tags of examples that were taught again on to their states."""
        with self._fitter() as fitter:
            known = fitter.snapshot.by_id
            fitter.states.claim(known[each].text for each in ids if each in known)

    def obey(self, erasure: Erasure) -> None:
        """Drops the fit if an erasure, a clearing or an expiry has taken it."""
        if (scope := erasure.scope).tenant not in (None, self.cache.tenant):
            return
        if scope.tag and self.cache.saved_as is None:
            self.stored.erase(scope.tag, erasure.at if erasure.relayed else math.inf)
        if self.is_deleted_by(scope):  # Another task may take its name.
            self.history.discard()
        if fit := self.fit:
            is_unused = scope.unused_since is not None and self.used_at < scope.unused_since
            is_cleared = scope.tag is None and scope.covers(self.cache.origin(FITTED))
            if is_unused or is_cleared or (scope.tag and not self._may_stand(fit)):
                self.fit = None

    def is_deleted_by(self, scope: Scope) -> bool:
        return scope.tenant == self.cache.tenant and scope.tag in self.cache.own_tags

    def close(self) -> None:
        self._closing.cancel()
        with self._lock:
            thread = self._thread
        if thread:
            thread.join()
        self.history.flush()
        self.fit = None

    def _can_stand_in(self, fit: Fit, text: str) -> bool:
        key = example_id(text)
        now, then = (each and each.checksum for each in (self.stored.find(key), fit.snapshot.by_id.get(key)))
        return now == then and fit.can_answer and self._may_stand(fit)

    def _may_stand(self, fit: Fit) -> bool:
        with suppress(ReameError):
            return self.stored.revision()[1] == fit.snapshot.lineage
        return False

    def _start(self) -> Future[Fit]:
        self._closing.check()
        self._pace = Pace(self._closing)
        self._fitting = fitting = Future[Fit]()
        self._patient_until = time.monotonic() + _PATIENCE_SECONDS
        self._thread = own_thread("reame-fit", self._run, fitting)
        self._thread.start()
        return fitting

    def _run(self, fitting: Future[Fit]) -> None:
        try:
            with self._fitter() as fitter:
                fit = fitter.fit()
            with suppress(StorageError):  # It only lets the task be described without a model.
                self.stored.keep_report(fit.report)
            with self.runtime.memory.eraser.lock:
                self.fit = fit if self._may_stand(fit) else None
            self._on_fit(self)
        except Exception as error:
            self._fitting = None
            fitting.set_exception(error)
        else:
            self._fitting = None
            fitting.set_result(fit)

    @contextmanager
    def _fitter(self) -> Iterator[Fitter]:
        cache, memory = self.cache, self.runtime.memory
        with ExitStack() as stack:
            # No erasure may come between reading the examples and being known to hold them.
            with memory.eraser.lock:
                memory.obey_erasures()
                snapshot = self.stored.snapshot()
                for_fit = stack.enter_context(cache.access(FITTED, saved=True))
                tags = cache.own_tags.union(*map(cache.tags_of, snapshot.examples))
                for_states = stack.enter_context(cache.access(tags, saved=True))
            states = ExampleStates(self.runtime.reader, cache, for_states, snapshot, self._pace)
            yield Fitter(self.runtime, cache, for_fit, snapshot, states, self._pace)
