"""Puts the parts of an engine together around a loaded model."""

import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from reame import _native
from reame.config import Settings
from reame.constraints import Constraints
from reame.dispatcher import Dispatcher
from reame.drafting import Drafting, OwnSources
from reame.errors import ModelError, RequestError, StorageError
from reame.host import usable_cores
from reame.host.ram import MIB
from reame.host.stopwatch import time_prefill
from reame.loading import LoadedModel
from reame.memory.erasures import Erasure
from reame.memory.memory import Memory, Policy
from reame.memory.origin import Identity, Scope, hash_tag
from reame.memory.shared import link_to
from reame.memory.store import Store
from reame.memory.upkeep import Upkeep
from reame.memory.weights import hash_weights, stamp
from reame.prompts import Encoder
from reame.runner import Runner
from reame.sessions import Sessions

if TYPE_CHECKING:
    from reame.memory.shared.tier import Shared

# The native engine's thread is a "Dummy" while it runs a Python draft source.
_OWN_THREADS = (
    "Dummy-",
    "reame-events",
    "reame-loader",
    "reame-reader",
    "reame-writer",
    "reame-janitor",
    "reame-neighbours",
    "reame-arca",
)


class Assembly:
    def __init__(self, model: LoadedModel, settings: Settings, own_sources: OwnSources) -> None:
        self.backend = model.backend
        self.limits = model.backend.limits
        self._upkeep = Upkeep.of(settings.cache_directory)
        self.memory = _open_memory(model, settings, self._upkeep)
        drafting = Drafting(model.backend, model.draft_source, own_sources, self.memory, settings)
        self.runner = Runner(
            model.backend, self.memory, drafting, parallel=settings.parallel, replay=settings.replay
        )
        self.encoder = encoder = Encoder(
            model.tokenizer, model.backend.vocabulary_size, wants_checkpoints=not self.limits.rewinds
        )
        context = self.limits.sequence_tokens
        self.sessions = Sessions(encoder, self.memory, self.runner, context)
        constraints = Constraints(model.backend, model.tokenizer)
        self.memory.eraser.listeners.append(lambda _: constraints.forget())
        self.dispatcher = Dispatcher(encoder, constraints, self.memory, self.runner, self.sessions, context)
        self.memory.start(self.dispatcher.recompute)
        drafting.prepare()
        self._back_off = model.back_off
        if self._back_off:
            self._back_off.start()

    def forget(self, tag: str, tenant: str | None) -> dict[str, int]:
        if not isinstance(tag, str) or not tag:
            raise RequestError("A tag must be text, and not empty.", "tag")
        scope = Scope(tag=hash_tag(tag), tenant=tenant)
        eraser, writer = self.memory.eraser, self.memory.tiers.writer
        writer.flush()  # So that the counts include what was still queued.
        try:
            erased = self._upkeep.erase(scope)
        except StorageError:
            eraser.erase(Erasure(scope, time.time()))  # The log may not have it.
            raise
        finally:
            eraser.obey()
            writer.flush()
        if self.memory.tiers.disk_barred:
            raise StorageError("The disk failed before the erasure was complete. It will be tried again.")
        if shared := self.memory.tiers.shared:
            shared.writer.flush()
            erased["shared"] = shared.relay.catch_up_now()
        return erased

    def close(self) -> None:
        # The garbage collector may close an engine from one of its own threads, which cannot wait for itself.
        if threading.current_thread().name.startswith(_OWN_THREADS):
            threading.Thread(target=self.close, name="engine-closer", daemon=False).start()
            return
        if self._back_off:
            self._back_off.stop()
        self.memory.stop_upkeep()
        self.runner.close()
        self.memory.close()


def _open_memory(model: LoadedModel, settings: Settings, places: Upkeep) -> Memory:
    disk = Store(places.cache_directory, settings.cache_mb * MIB) if settings.cache_mb else None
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
    return Memory(identity, disk, _open_shared(model, settings, places), places, policy)


def _open_shared(model: LoadedModel, settings: Settings, places: Upkeep) -> "Shared | None":
    if not (link := link_to(settings)):
        return None
    from reame.memory.shared.relay import Relay
    from reame.memory.shared.tier import Shared

    relay = Relay(link, places.erasures, places.home)
    return Shared(link, relay, token_seconds=time_prefill(model.backend), retain=settings.retain)


def _name_weights(model: LoadedModel, disk: Store | None) -> bytes:
    # Were the file swapped after it was loaded, one model's KV would be stored under another's name.
    with suppress(FileNotFoundError):
        weights = hash_weights(model.parts, disk)
        if all(stamp(part) == before for part, before in zip(model.parts, model.stamps, strict=False)):
            return weights
    raise ModelError(f"{model.parts[0]} changed while it was being loaded.")
