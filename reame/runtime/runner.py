"""Drives the native engine: submits requests, and passes its events on to callers and to memory."""

import itertools
import logging
import threading
from collections.abc import Sequence
from queue import SimpleQueue
from typing import cast

from reame import _native
from reame.errors import GenerationError
from reame.generation import Generation
from reame.host.threads import own_thread
from reame.memory.kv.blocks import Block
from reame.memory.kv.lookup import Found
from reame.memory.kv.saving import ToSave
from reame.memory.memory import Memory
from reame.memory.text.replies import StoredReply
from reame.memory.tiers import CacheAccess
from reame.reply import Piece, Reply
from reame.runtime.computation import Computation, Listener, Run, free_of_cost
from reame.runtime.drafting import Drafting
from reame.runtime.recorder import Recorder
from reame.runtime.replay import from_stored, replay_key, to_stored
from reame.runtime.rows import Rows
from reame.runtime.submission import Submission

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
        self._computations: dict[int, Computation] = {}
        """By the id of each unfinished run."""
        self._rows: dict[int, Rows] = {}
        """By the id of each unfinished row."""
        self._joinable: dict[tuple[bytes | None, str], Computation] = {}
        """By key and tier, so that an urgent request never waits for one in the background."""
        self._lock = threading.RLock()
        self._closed = False
        self._fetches: SimpleQueue[tuple[_native.Fetch, CacheAccess] | None] = SimpleQueue()
        memory.eraser.listeners.append(lambda _: self._clear())
        self.native.start()
        self._pump = own_thread("reame-events", self._pump_events)
        self._loader = own_thread("reame-loader", self._answer_fetches)
        self._pump.start()
        self._loader.start()

    def submit(self, submission: Submission) -> Generation:
        return self.submit_together([submission])[0]

    def submit_together(self, submissions: Sequence[Submission]) -> list[Generation]:
        """They reach the engine in one step, so that none finishes before another can share its prompt."""
        keys = [replay_key(submission) if self._replay else None for submission in submissions]
        # Every stream's text passes through the lock, so the disk is not read under it.
        accesses = {
            key: submission.access
            for key, submission in zip(keys, submissions, strict=True)
            if key and submission.access
        }
        stored = {key: self._memory.find_reply(key, access) for key, access in accesses.items()}
        with self._lock:
            if self._closed:
                raise GenerationError("The engine is closed.")
            new: list[Computation] = []
            sources = [
                (key and (stored[key] or self._memory.stored_reply(key, ram_only=True)))
                or self._computation_for(submission, key, new)
                for submission, key in zip(submissions, keys, strict=True)
            ]
            self._start(new)
            return [
                self._listen(submission, source)
                if isinstance(source, Computation)
                else self._play(submission, source, key)
                for submission, key, source in zip(submissions, keys, sources, strict=True)
            ]

    def submit_rows(self, rows: Rows) -> None:
        with self._lock:
            if self._closed:
                raise GenerationError("The engine is closed.")
            if not rows.rows:
                rows.conclude()
                return
            rows.ids = [next(self._ids) for _ in rows.rows]
            self.native.submit_together(rows.requests())
            self._rows.update(dict.fromkeys(rows.ids, rows))
            self._memory.tiers.enter(rows.access)
            self._memory.tiers.set_model_busy(True)

    def cancel_rows(self, rows: Rows) -> None:
        for request_id in rows.ids:
            if request_id not in rows.finished:
                self.native.cancel(request_id)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self.native.stop()
        self._pump.join()
        self._fetches.put(None)
        self._loader.join()
        self._drafting.remember(self.native, now=True)

    def _computation_for(
        self, submission: Submission, key: bytes | None, new: list[Computation]
    ) -> Computation:
        """One that computes the same already, or else one that is added to `new`."""
        twins = (computation for computation in new if key and computation.replay_key == key)
        if not (
            computation := self._joinable.get((key, submission.options.service_tier)) or next(twins, None)
        ):
            new.append(computation := Computation(submission, key))
            members = submission.members or [submission]
            computation.runs = {next(self._ids): Run(each) for each in members}
        return computation

    def _start(self, computations: Sequence[Computation]) -> None:
        if not computations:
            return
        submissions = {
            run_id: run.submission for computation in computations for run_id, run in computation.runs.items()
        }
        self.native.submit_together(
            [
                submission.request(run_id, self._drafting.sources(submission))
                for run_id, submission in submissions.items()
            ]
        )
        for computation in computations:
            self._computations.update(dict.fromkeys(computation.runs, computation))
            if computation.replay_key:
                self._joinable[computation.replay_key, computation.submission.options.service_tier] = (
                    computation
                )
        self._memory.tiers.set_model_busy(True)

    def _listen(self, submission: Submission, computation: Computation) -> Generation:
        computation.listeners.append(listener := Listener(submission))
        listener.feed.write(Piece.join(computation.streamed))
        if submission.access:
            self._memory.tiers.enter(submission.access)
        return Generation(listener.feed, cancel=lambda: self._cancel(computation, listener))

    def _play(self, submission: Submission, stored: StoredReply, key: bytes | None) -> Generation:
        self.recorder.replayed(submission, stored, cast(bytes, key))
        listener, reply = Listener(submission), from_stored(submission, stored)
        listener.end(reply.piece, reply)
        return Generation(listener.feed, cancel=lambda: None)

    def _clear(self) -> None:
        self.native.clear()
        self._drafting.forget()

    def _cancel(self, computation: Computation, listener: Listener) -> None:
        with self._lock:
            if listener.ended or computation.cancelled:
                return
            if len(computation.waiting) == 1:
                computation.cancelled = True
                self._bar_joining(computation)
                self._stop(computation, after=0)
            else:
                so_far = Piece.join(computation.streamed)
                listener.end(
                    Piece(), Reply.of(so_far, (), "cancelled", *free_of_cost(listener.submission, 0))
                )

    def _stop(self, computation: Computation, after: int) -> None:
        for run_id in computation.unfinished:
            computation.runs[run_id].stopped = True
            self.native.cancel(run_id, after)

    def _bar_joining(self, computation: Computation) -> None:
        if (
            self._joinable.get(entry := (computation.replay_key, computation.submission.options.service_tier))
            is computation
        ):
            del self._joinable[entry]

    def _leave(self, access: CacheAccess | None) -> None:
        if access:
            self._memory.tiers.leave(access)
            if access.erased:
                self._clear()  # Its slot was pinned when the erasure came.

    def _pump_events(self) -> None:
        while events := self.native.events(wait=True):
            while events:
                try:
                    self._handle(events.pop(0))
                except Exception:
                    log.exception("An event of the engine could not be handled.")

    def _handle(self, event: _native.Fetch | _native.Saved | _native.Text | _native.Finished) -> None:
        piece = self._read(event)
        with self._lock:
            rows = self._rows.get(event.id)
            access = rows.access if rows else self._computations[event.id].submission.access
            match event:
                case _native.Text() if piece:
                    computation = self._computations[event.id]
                    computation.streamed.append(piece)
                    for listener in computation.waiting:
                        listener.feed.write(piece)
                case _native.Fetch() if access:
                    self._fetches.put((event, access))
                case _native.Saved() if access:
                    block = Block(event.parent, event.begin, event.tokens, event.is_state)
                    self._memory.blocks.keep(access, block, event.data)
                case _native.Finished() if rows:
                    self._finish_row(rows, event)
                case _native.Finished():
                    self._finish(self._computations[event.id], event)

    def _read(self, event: _native.Fetch | _native.Saved | _native.Text | _native.Finished) -> Piece | None:
        """Parsing and checking a long answer takes time, so others may submit and cancel meanwhile."""
        with self._lock:
            computation = self._computations.get(event.id)
        if computation and isinstance(event, _native.Finished):
            computation.runs[event.id].finish(event)
        elif computation and isinstance(event, _native.Text):
            return computation.runs[event.id].read(event)
        return None

    def _answer_fetches(self) -> None:
        while waiting := self._fetches.get():
            self._supply(*waiting)

    def _supply(self, fetch: _native.Fetch, access: CacheAccess) -> None:
        try:
            found, save = self._memory.blocks.fetch(access, fetch.tokens, fetch.resident, fetch.shared)
        except Exception:
            log.exception("The cache could not be read.")
            found, save = Found(), ToSave()
        self.native.supply(
            fetch.id,
            blocks=found.blocks,
            state=found.state,
            stored=save.begin,
            common=found.common,
            wanted_cells=save.end,
            wanted_states=save.states,
        )

    def _finish_row(self, rows: Rows, event: _native.Finished) -> None:
        del self._rows[event.id]
        rows.finished[event.id] = event
        if len(rows.finished) < len(rows.ids):
            return
        try:
            self.recorder.read(rows)
        finally:
            self._leave(rows.access)
            self._note_idleness()
            rows.conclude()

    def _note_idleness(self) -> None:
        self._memory.tiers.set_model_busy(bool(self._computations or self._rows))

    def _finish(self, computation: Computation, event: _native.Finished) -> None:
        del self._computations[event.id]
        self.recorder.drafted(event.tally)
        if not computation.unfinished:
            self._conclude(computation)
        elif (tokens := computation.enough()) is not None:
            self._stop(computation, after=tokens)

    def _conclude(self, computation: Computation) -> None:
        self._bar_joining(computation)
        last, outcome = computation.conclude()
        try:
            if isinstance(outcome, Reply):
                self._record(computation, outcome)
            self._drafting.remember(self.native)
        finally:
            for listener in computation.listeners:
                self._leave(listener.submission.access)
            for listener in computation.waiting:
                if listener.submission is computation.submission or not isinstance(outcome, Reply):
                    listener.end(last, outcome)
                else:
                    listener.end(last, from_stored(listener.submission, to_stored(outcome)))
            self._note_idleness()

    def _record(self, computation: Computation, reply: Reply) -> None:
        self.recorder.computed(computation.submission, reply, computation.replay_key)
        if computation.replay_key:
            for joiner in computation.listeners[1:]:
                if joiner.ended or computation.cancelled:
                    self.recorder.shared(joiner.submission, reply.tokens, computation.replay_key)
                else:
                    self.recorder.replayed(joiner.submission, to_stored(reply), computation.replay_key)
