"""Drives the native engine: submits orders, and passes its events on to callers and to memory."""

import itertools
import logging
import threading
from collections.abc import Sequence
from queue import SimpleQueue
from typing import cast

from reame import _native
from reame.drafting import Drafting
from reame.errors import GenerationError
from reame.generation import Generation
from reame.jobs import Job, Listener, Run, free_of_cost
from reame.memory.blocks import Block
from reame.memory.lookup import Found
from reame.memory.memory import Memory
from reame.memory.replies import StoredReply
from reame.memory.tiers import Visit
from reame.orders import Order
from reame.recorder import Recorder
from reame.replay import from_stored, replay_key, to_stored
from reame.reply import Piece, Reply

log = logging.getLogger("reame")


class Runner:
    def __init__(
        self, backend: _native.Backend, memory: Memory, drafting: Drafting, *, parallel: int, replay: bool
    ) -> None:
        self.native = _native.Engine(backend, parallel=parallel, has_store=True, experience=drafting.recall())
        self.recorder = Recorder(memory, archives=drafting.archives)
        self._memory = memory
        self._drafting = drafting
        self._replay = replay
        self._ids = itertools.count(1)
        self._jobs: dict[int, Job] = {}
        """By the id of each unfinished run."""
        self._joinable: dict[tuple[bytes | None, str], Job] = {}
        """By key and tier, so that an urgent request never waits for one in the background."""
        self._lock = threading.RLock()
        self._closed = False
        self._fetches: SimpleQueue[tuple[_native.Fetch, Visit] | None] = SimpleQueue()
        memory.eraser.listeners.append(lambda _: self._clear())
        self.native.start()
        self._pump = threading.Thread(target=self._pump_events, name="reame-events", daemon=True)
        self._loader = threading.Thread(target=self._answer_fetches, name="reame-loader", daemon=True)
        self._pump.start()
        self._loader.start()

    def submit(self, order: Order) -> Generation:
        return self.submit_together([order])[0]

    def submit_together(self, orders: Sequence[Order]) -> list[Generation]:
        """They reach the engine in one step, so that none finishes before another can share its prompt."""
        keys = [replay_key(order) if self._replay else None for order in orders]
        # Every stream's text passes through the lock, so the disk is not read under it.
        visits = {key: order.visit for key, order in zip(keys, orders, strict=True) if key and order.visit}
        stored = {key: self._memory.find_reply(key, visit) for key, visit in visits.items()}
        with self._lock:
            if self._closed:
                raise GenerationError("The engine is closed.")
            new: list[Job] = []
            sources = [
                (key and (stored[key] or self._memory.stored_reply(key, ram_only=True)))
                or self._job_for(order, key, new)
                for order, key in zip(orders, keys, strict=True)
            ]
            self._start(new)
            return [
                self._listen(order, source) if isinstance(source, Job) else self._play(order, source, key)
                for order, key, source in zip(orders, keys, sources, strict=True)
            ]

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self.native.stop()
        self._pump.join()
        self._fetches.put(None)
        self._loader.join()
        self._drafting.remember(self.native, now=True)

    def _job_for(self, order: Order, key: bytes | None, new: list[Job]) -> Job:
        """One that computes the same already, or else one that is added to `new`."""
        twins = (job for job in new if key and job.replay_key == key)
        if not (job := self._joinable.get((key, order.options.service_tier)) or next(twins, None)):
            new.append(job := Job(order, key))
            members = order.panel.members if order.panel else [order]
            job.runs = {next(self._ids): Run(each) for each in members}
        return job

    def _start(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        orders = {run_id: run.order for job in jobs for run_id, run in job.runs.items()}
        self.native.submit_together(
            [order.request(run_id, self._drafting.sources(order)) for run_id, order in orders.items()]
        )
        for job in jobs:
            self._jobs.update(dict.fromkeys(job.runs, job))
            if job.replay_key:
                self._joinable[job.replay_key, job.order.options.service_tier] = job
        self._memory.tiers.set_model_busy(True)

    def _listen(self, order: Order, job: Job) -> Generation:
        job.listeners.append(listener := Listener(order))
        listener.feed.write(Piece.join(job.streamed))
        if order.visit:
            self._memory.tiers.enter(order.visit)
        return Generation(listener.feed, cancel=lambda: self._cancel(job, listener))

    def _play(self, order: Order, stored: StoredReply, key: bytes | None) -> Generation:
        self.recorder.replayed(order, stored, cast(bytes, key))
        listener, reply = Listener(order), from_stored(order, stored)
        listener.end(reply.piece, reply)
        return Generation(listener.feed, cancel=lambda: None)

    def _clear(self) -> None:
        self.native.clear()
        self._drafting.forget()

    def _cancel(self, job: Job, listener: Listener) -> None:
        with self._lock:
            if listener.ended or job.cancelled:
                return
            if len(job.waiting) == 1:
                job.cancelled = True
                self._bar_joining(job)
                self._stop(job, after=0)
            else:
                so_far = Piece.join(job.streamed)
                listener.end(Piece(), Reply.of(so_far, (), "cancelled", *free_of_cost(listener.order, 0)))

    def _stop(self, job: Job, after: int) -> None:
        for run_id in job.unfinished:
            job.runs[run_id].stopped = True
            self.native.cancel(run_id, after)

    def _bar_joining(self, job: Job) -> None:
        if self._joinable.get(entry := (job.replay_key, job.order.options.service_tier)) is job:
            del self._joinable[entry]

    def _leave(self, order: Order) -> None:
        if order.visit:
            self._memory.tiers.leave(order.visit)
            if order.visit.erased:
                self._clear()  # Its slot was pinned when the erasure came.

    def _pump_events(self) -> None:
        while events := self.native.events(wait=True):
            while events:
                try:
                    self._handle(events.pop(0))
                except Exception:
                    log.exception("An event of the engine could not be handled.")

    def _handle(self, event: _native.Fetch | _native.Saved | _native.Text | _native.Finished) -> None:
        with self._lock:
            job = self._jobs[event.id]
            visit = job.order.visit
            match event:
                case _native.Text():
                    if piece := job.runs[event.id].read(event):
                        job.streamed.append(piece)
                        for listener in job.waiting:
                            listener.feed.write(piece)
                case _native.Fetch() if visit:
                    self._fetches.put((event, visit))
                case _native.Saved() if visit:
                    block = Block(event.parent, event.begin, event.tokens, event.is_state)
                    self._memory.blocks.keep(visit, block, event.data)
                case _native.Finished():
                    self._finish(job, event)

    def _answer_fetches(self) -> None:
        while waiting := self._fetches.get():
            self._supply(*waiting)

    def _supply(self, fetch: _native.Fetch, visit: Visit) -> None:
        try:
            found, stored = self._memory.blocks.fetch(visit, fetch.tokens, fetch.resident)
        except Exception:
            log.exception("The cache could not be read.")
            found, stored = Found(), 0
        self.native.supply(
            fetch.id, blocks=found.blocks, state=found.state, stored=stored, common=found.common
        )

    def _finish(self, job: Job, event: _native.Finished) -> None:
        del self._jobs[event.id]
        job.runs[event.id].finish(event)
        self.recorder.drafted(event.tally)
        if not job.unfinished:
            self._conclude(job)
        elif (tokens := job.enough()) is not None:
            self._stop(job, after=tokens)

    def _conclude(self, job: Job) -> None:
        self._bar_joining(job)
        last, outcome = job.conclude()
        try:
            if isinstance(outcome, Reply):
                self._record(job, outcome)
            self._drafting.remember(self.native)
        finally:
            for listener in job.listeners:
                self._leave(listener.order)
            for listener in job.waiting:
                if listener.order is job.order or not isinstance(outcome, Reply):
                    listener.end(last, outcome)
                else:
                    listener.end(last, from_stored(listener.order, to_stored(outcome)))
            self._memory.tiers.set_model_busy(bool(self._jobs))

    def _record(self, job: Job, reply: Reply) -> None:
        self.recorder.computed(job.order, reply, job.replay_key)
        if job.replay_key:
            for joiner in job.listeners[1:]:
                if joiner.ended or job.cancelled:
                    self.recorder.shared(joiner.order, reply.tokens, job.replay_key)
                else:
                    self.recorder.replayed(joiner.order, to_stored(reply), job.replay_key)
