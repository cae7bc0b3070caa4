"""Puts the parts of an engine together around a loaded model."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from reame import _native
from reame.config import Settings
from reame.counters.stats import Stats
from reame.errors import ModelError, RequestError, StorageError
from reame.host import usable_cores
from reame.host.ram import MIB
from reame.host.stopwatch import time_prefill
from reame.host.threads import on_own_thread
from reame.memory.cache import Cache
from reame.memory.erasure.log import Erasure
from reame.memory.fleet import connect_to
from reame.memory.maintenance import Maintenance
from reame.memory.memory import Memory, Policy
from reame.memory.ownership import Identity, Scope, hash_tag
from reame.memory.weights import hash_weights, stamp
from reame.request.constraints import Constraints
from reame.request.prompts import Encoder
from reame.runtime.dispatcher import Dispatcher
from reame.runtime.drafting import Drafting, OwnSources
from reame.runtime.embedding import Embedder
from reame.runtime.reader import Reader
from reame.runtime.runner import Runner
from reame.runtime.vocabulary import Vocabulary
from reame.startup.loading import LoadedModel

if TYPE_CHECKING:
    from reame.memory.fleet.tier import FleetTier


class Runtime:
    def __init__(self, model: LoadedModel, settings: Settings, own_sources: OwnSources) -> None:
        self.embeds = model.pooling is not _native.Pooling.none
        """Whether it is an embedding model, which can be read but generates nothing."""
        if self.embeds:
            settings = replace(settings, speculation="off")
        self._name = model.name
        self.backend = model.backend
        self.limits = model.backend.limits
        self.replays = settings.replay
        self.closers: list[Callable[[], None]] = []
        """They stop the work that others do with it, before it closes."""
        self.keepers: list[Callable[[], None]] = []
        """They store what must outlive it, once its last request has ended."""
        self.maintenance = Maintenance.of(settings.cache_directory)
        self.memory = _open_memory(model, settings, self.maintenance)
        drafting = Drafting(model.backend, model.draft_source, own_sources, self.memory, settings)
        self.runner = Runner(
            model.backend, self.memory, drafting, parallel=settings.parallel, replay=settings.replay
        )
        self.reader = Reader(model.backend, model.tokenizer, self.memory, self.runner)
        self._embedder = Embedder(self.reader, model.tokenizer, model.pooling) if self.embeds else None
        self.counters = self.runner.recorder.counters
        self.vocabulary = Vocabulary(model.backend, model.tokenizer)
        self.encoder = encoder = Encoder(
            model.tokenizer, model.backend.vocabulary_size, wants_checkpoints=not self.limits.rewinds
        )
        context = self.limits.sequence_tokens
        constraints = Constraints(model.backend, model.tokenizer)
        self.memory.eraser.listeners.append(lambda _: constraints.forget())
        self._dispatcher = Dispatcher(
            encoder,
            constraints,
            self.memory,
            self.runner,
            model.backend.piece,
            context,
            model.trained_context,
        )
        self.memory.start(self._dispatcher.recompute)
        drafting.prepare()
        self._back_off = model.back_off
        if self._back_off:
            self._back_off.start()

    @property
    def dispatcher(self) -> Dispatcher:
        self.require_generator()
        return self._dispatcher

    @property
    def embedder(self) -> Embedder:
        if self._embedder is None:
            raise RequestError(f"{self._name} generates text, and is not an embedding model.", "model")
        return self._embedder

    def require_generator(self) -> None:
        if self.embeds:
            message = f"{self._name} is an embedding model. It can only embed texts and answer tasks."
            raise RequestError(message, "model")

    def forget(self, tag: str, tenant: str | None) -> dict[str, int]:
        if not isinstance(tag, str) or not tag:
            raise RequestError("A tag must be text, and not empty.", "tag")
        scope = Scope(tag=hash_tag(tag), tenant=tenant)
        eraser, writer = self.memory.eraser, self.memory.tiers.writer
        shared = self.memory.tiers.shared
        swept = shared.relay.erased if shared else 0  # Its own thread may get to the store before we do.
        writer.flush()  # So that the counts include what was still queued.
        try:
            erased = self.maintenance.erase(scope)
        except StorageError:
            eraser.erase(Erasure(scope, time.time()))  # The log may not have it.
            raise
        finally:
            eraser.obey()
            writer.flush()
        if self.memory.tiers.disk_barred:
            raise StorageError("The disk failed before the erasure was complete. It will be tried again.")
        if shared:
            shared.writer.flush()
            shared.relay.catch_up_now()
            erased["shared"] = shared.relay.erased - swept
        return erased

    def stats(self) -> Stats:
        load = self.runner.native.load()
        ram_bytes, disk_bytes = self.memory.sizes()
        return self.counters.stats(
            requests_running=load.running,
            requests_waiting=load.waiting,
            cells_used=load.cells_used,
            cells_total=self.limits.cells,
            draft_tokens=load.drafted,
            preemptions=load.preemptions,
            ram_cache_bytes=ram_bytes,
            disk_cache_bytes=disk_bytes,
        )

    def close(self) -> None:
        # The garbage collector may close an engine from one of its own threads, which cannot wait for itself.
        if on_own_thread() or self.runner.native.on_own_thread():
            threading.Thread(target=self.close, name="engine-closer", daemon=False).start()
            return
        while self.closers:
            self.closers.pop()()
        if self._back_off:
            self._back_off.stop()
        self.memory.stop_janitor()
        self.runner.close()
        while self.keepers:
            self.keepers.pop()()
        self.memory.close()


def _open_memory(model: LoadedModel, settings: Settings, maintenance: Maintenance) -> Memory:
    disk = Cache(maintenance.cache_directory, settings.cache_mb * MIB) if settings.cache_mb else None
    limits = model.backend.limits
    identity = Identity(
        name=model.name,
        weights=_name_weights(model, disk),
        tokenizer=_native.vocabulary_key(model.backend),
        numerics=model.numerics,
        block_tokens=limits.block_tokens,
        rewinds=limits.rewinds,
    )
    policy = Policy(
        ram_bytes=settings.ram_cache_mb * MIB,
        private=settings.private,
        retain_seconds=settings.retain,
        threads=settings.threads or usable_cores(),
    )
    return Memory(identity, disk, _open_shared(model, settings, maintenance), maintenance, policy)


def _open_shared(model: LoadedModel, settings: Settings, maintenance: Maintenance) -> "FleetTier | None":
    if not (link := connect_to(settings)):
        return None
    from reame.memory.fleet.relay import Relay
    from reame.memory.fleet.tier import FleetTier

    relay = Relay(link, maintenance.erasures, maintenance.home)
    token_seconds = time_prefill(model.backend) if model.backend.limits.causal else 0  # An encoder has no KV.
    return FleetTier(link, relay, token_seconds=token_seconds, retain=settings.retain)


def _name_weights(model: LoadedModel, disk: Cache | None) -> bytes:
    # Were the file swapped after it was loaded, one model's KV would be stored under another's name.
    with suppress(FileNotFoundError):
        weights = hash_weights(model.parts, disk)
        if all(stamp(part) == before for part, before in zip(model.parts, model.stamps, strict=False)):
            return weights
    raise ModelError(f"{model.parts[0]} changed while it was being loaded.")
