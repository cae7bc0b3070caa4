"""Runs a server's batches in the background: each tenant's in turn, and tenants side by side."""

import logging
import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from reame.batch.answer_log import Erased
from reame.batch.background.records import BATCH, CONTENT, cache_tag, missing, size_of_all, with_status
from reame.batch.background.run import BatchRun, clear
from reame.batch.local import EngineWorker, Stopped
from reame.batch.store import JobRecord, JobStore, read_tags
from reame.config import Settings
from reame.config.home import home
from reame.counters.accounts import Accounts
from reame.engine import Engine
from reame.errors import ConfigError, RequestError
from reame.memory.ownership import hash_tag
from reame.protocol.batches import BatchRequest
from reame.protocol.failures import UNEXPECTED
from reame.protocol.requests import Defaults

log = logging.getLogger("reame")

# How soon a batch is tried again after the disk has failed it, or after another server has let go of it.
_SWEEP_SECONDS = 30
_WINDING_UP = "(cancelled)"
"""The queue in which a cancelled batch need not wait for its tenant's others."""


class BatchRunner:
    """The disk is the queue, so a restart loses nothing, and servers that share it take each batch once."""

    def __init__(self, engine: Engine, accounts: Accounts, defaults: Defaults, settings: Settings) -> None:
        self.store = JobStore(home())
        self._engine = engine
        self._accounts = accounts
        self._defaults = defaults
        self._quota_mb = settings.tenant_disk_mb
        self._max_queue = settings.max_queue
        self._lock = threading.Lock()
        self._pools: dict[str, ThreadPoolExecutor] = {}
        self._queued: dict[tuple[str, str], Future[None]] = {}
        self._running: dict[str, BatchRun] = {}
        self._leaving = threading.Event()

    @contextmanager
    def running(self, patience: float | None = None) -> Iterator[None]:
        """At its end it waits for the batches to stop, for at most `patience` seconds if that is given.

        Nothing interrupts the tokenizer or a sort. A batch that is left behind in one is resumed as after a
        crash.
        """
        sweeper = threading.Thread(target=self._sweep, name="reame-batches", daemon=True)
        sweeper.start()
        try:
            yield
        finally:
            self.stop()
            sweeper.join()
            with self._lock:
                begun = [taking for taking in self._queued.values() if not taking.cancel()]
            wait(begun, patience)

    def stop(self) -> None:
        """Returns at once."""
        with self._lock:
            self._leaving.set()
            for run in self._running.values():
                run.interrupt(leaving=True)
            for pool in self._pools.values():
                pool.shutdown(wait=False)

    def check_room(self, tenant: str, more: int) -> None:
        if size_of_all(self.store, tenant) + more > self._quota_mb << 20:
            message = f"The files fill their {self._quota_mb} MiB (tenant_disk_mb). Delete some first."
            raise RequestError(message, "file", "quota_exceeded")

    def create(self, file: JobRecord, request: BatchRequest) -> JobRecord:
        self.check_room(file.tenant, 0)
        counts = {"total": 0, "completed": 0, "failed": 0}
        facts = {"status": "validating", "model": self._engine.name, "model_key": ""}
        batch = JobRecord(
            id=BATCH + secrets.token_hex(16),
            tenant=file.tenant,
            pending=True,
            facts=request.model_dump() | facts | {"request_counts": counts},
        )
        source = self.store.folder(file.id)
        tags = read_tags(source) | {hash_tag(batch.id)}
        with self.store.creating(batch, tags, source=file.id) as folder:
            try:
                os.link(source / CONTENT, folder / CONTENT)
            except OSError:  # Not every file system has links.
                shutil.copy(source / CONTENT, folder / CONTENT)
        self.store.update(file.id, lambda unchanged: unchanged)
        self._queue(batch)
        return batch

    def cancel(self, batch: JobRecord) -> JobRecord:
        def cancelling(now: JobRecord) -> JobRecord:
            if (status := now.facts["status"]) in ("completed", "failed"):
                raise RequestError(f"The batch has already {status}.", code="batch_finished")
            return now if status in ("cancelling", "cancelled") else with_status(now, "cancelling")

        if (cancelled := self.store.update(batch.id, cancelling)) is None:
            raise missing(BATCH)
        with self._lock:
            if run := self._running.get(batch.id):
                run.interrupt(leaving=False)
        self._queue(cancelled)
        return cancelled

    def delete_file(self, file: JobRecord) -> None:
        """A batch that still runs on it erases what it adds to the cache when it stops."""
        self.store.delete(file.id)
        if file.facts["purpose"] == "batch":
            self._erase_cached(file.id, file.tenant)

    def _erase_cached(self, file_id: str, tenant: str) -> None:
        self._engine.forget(cache_tag(file_id), tenant=tenant)

    def _sweep(self) -> None:
        while not self._leaving.is_set():
            with suppress(OSError):
                for batch in self.store.records(BATCH):
                    self._queue(batch)
                    if not batch.pending:  # A crash may have come just after its end.
                        clear(self.store.folder(batch.id))
                self.store.remove_strays()
            self._leaving.wait(_SWEEP_SECONDS)

    def _queue(self, batch: JobRecord) -> None:
        queue = _WINDING_UP if batch.facts["status"] == "cancelling" else batch.tenant
        if not batch.pending or (queue != _WINDING_UP and batch.facts["model"] != self._engine.name):
            return
        with self._lock:
            if not self._leaving.is_set() and (queue, batch.id) not in self._queued:
                if queue not in self._pools:
                    self._pools[queue] = ThreadPoolExecutor(1, "reame-batch")
                self._queued[queue, batch.id] = self._pools[queue].submit(self._take, queue, batch.id)

    def _take(self, queue: str, batch_id: str) -> None:
        try:
            with suppress(Stopped, Erased), self.store.claim(batch_id) as is_ours:
                if is_ours and (batch := self.store.read(batch_id)) and batch.pending:
                    self._run(batch)
        except OSError as error:
            if self.store.folder(batch_id).exists():
                log.warning("%s is held up, and will be tried again: %s", batch_id, error)
        finally:
            with self._lock:
                del self._queued[queue, batch_id]

    def _run(self, batch: JobRecord) -> None:
        account = self._accounts.of(batch.tenant)
        worker = EngineWorker(self._engine, self._defaults, batch.tenant, account, self._max_queue)
        run = BatchRun(self.store, batch, worker, self._defaults)
        with self._lock:
            if self._leaving.is_set():
                return
            self._running[batch.id] = run
        try:
            run.complete()
        except (Stopped, Erased, OSError):
            raise
        except ConfigError as error:
            run.fail("invalid_file", str(error))
        except Exception:
            log.exception("%s failed.", batch.id)
            run.fail("server_error", UNEXPECTED)
        finally:
            with self._lock:
                del self._running[batch.id]
            if not self.store.folder(file_id := batch.facts["input_file_id"]).exists():
                self._erase_cached(file_id, batch.tenant)  # The batch has outlived its file.
