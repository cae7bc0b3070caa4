"""Drives the native engine: submits orders, and passes its events on to callers and to memory."""

import itertools
import logging
import threading
from queue import SimpleQueue
from typing import cast

from reame import _native
from reame.drafting import Drafting
from reame.errors import GenerationError
from reame.generation import Generation
from reame.jobs import Job, Listener, Order, computed_reply, replayed_reply
from reame.memory.blocks import Block
from reame.memory.lookup import Found
from reame.memory.memory import Memory
from reame.memory.origin import digest
from reame.memory.tiers import Visit
from reame.recorder import Recorder, to_stored
from reame.reply import FinishReason, Reply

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
        self._joinable: dict[bytes, int] = {}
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
        listener = Listener(order)
        key = self._replay_key(order)
        # Every stream's text passes through the lock, so the disk is not read under it.
        stored = self._memory.stored_reply(key) if key else None
        with self._lock:
            if self._closed:
                raise GenerationError("The engine is closed.")
            if key and (stored := stored or self._memory.stored_reply(key, ram_only=True)):
                self.recorder.replayed(order, stored, key)
                listener.end(
                    stored.text, replayed_reply(order, stored.text, stored.tokens, stored.finish_reason)
                )
                return Generation(listener.feed, cancel=lambda: None)

            job_id = self._joinable[key] if key in self._joinable else self._start(order, key)
            job = self._jobs[job_id]
            job.listeners.append(listener)
            listener.feed.write(job.text)
            if order.visit:
                self._memory.tiers.enter(order.visit)
        return Generation(listener.feed, cancel=lambda: self._cancel(job_id, listener))

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self.native.stop()
        self._pump.join()
        self._fetches.put(None)
        self._loader.join()
        self._drafting.remember(self.native, now=True)

    def _replay_key(self, order: Order) -> bytes | None:
        if not (self._replay and order.visit and order.max_tokens and order.options.deterministic):
            return None
        prompt = _native.chain_hash(order.visit.origin.root, order.prompt.tokens)
        return digest("reply", prompt, str(order.max_tokens), order.options.what_shapes_the_answer())

    def _start(self, order: Order, replay_key: bytes | None) -> int:
        job_id = next(self._ids)
        request = _native.Request(
            id=job_id,
            prompt=order.prompt.tokens,
            root=order.visit.origin.root if order.visit else None,
            max_tokens=order.max_tokens,
            sampling=order.options.sampling(),
            stops=order.options.stop,
            ignore_eos=order.options.ignore_eos,
            stream=order.stream,
            idle=order.idle,
            checkpoints=order.prompt.checkpoints,
            sources=self._drafting.sources(order),
            constraint=order.constraint,
        )
        self.native.submit(request)
        self._jobs[job_id] = Job(order, replay_key)
        if replay_key:
            self._joinable[replay_key] = job_id
        self._memory.tiers.writer.set_model_busy(True)
        return job_id

    def _clear(self) -> None:
        self.native.clear()
        self._drafting.forget()

    def _cancel(self, job_id: int, listener: Listener) -> None:
        with self._lock:
            job = self._jobs.get(job_id)
            if job is None or listener.ended or job.cancelled:
                return
            if len(job.waiting) == 1:
                job.cancelled = True
                self._bar_joining(job_id, job)
                self.native.cancel(job_id)
            else:
                listener.end("", replayed_reply(listener.order, job.text, [], "cancelled"))

    def _bar_joining(self, job_id: int, job: Job) -> None:
        if job.replay_key and self._joinable.get(job.replay_key) == job_id:
            del self._joinable[job.replay_key]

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
                    if text := job.decode(event.data):
                        for listener in job.waiting:
                            listener.feed.write(text)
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
        self._bar_joining(event.id, job)
        last_text = job.decode(event.data, final=True)
        outcome = _outcome(job, event)
        try:
            if isinstance(outcome, Reply):
                self._record(job, outcome)
            self.recorder.drafted(event.tally)
            self._drafting.remember(self.native)
        finally:
            for listener in job.listeners:
                self._leave(listener.order)
            for listener in job.waiting:
                own = listener.order is job.order or isinstance(outcome, str)
                listener.end(last_text, outcome if own else _as_replay(listener.order, cast(Reply, outcome)))
            self._memory.tiers.writer.set_model_busy(bool(self._jobs))

    def _record(self, job: Job, reply: Reply) -> None:
        self.recorder.computed(job.order, reply, job.replay_key)
        if job.replay_key:
            for joiner in job.listeners[1:]:
                if joiner.ended or job.cancelled:
                    self.recorder.shared(joiner.order, reply.tokens, job.replay_key)
                else:
                    self.recorder.replayed(joiner.order, to_stored(reply), job.replay_key)


def _outcome(job: Job, event: _native.Finished) -> Reply | str:
    if event.reason is _native.FinishReason.error:
        return f"The model failed: {event.error}."
    if event.reason is _native.FinishReason.cancelled and not job.cancelled:
        return "The engine was closed before this request had finished."
    return computed_reply(
        job.order, job.text, event.tokens, cast(FinishReason, event.reason.name), event.tally
    )


def _as_replay(order: Order, reply: Reply) -> Reply:
    return replayed_reply(order, reply.text, list(reply.tokens), reply.finish_reason)
