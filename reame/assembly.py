"""Loads a model, and puts the parts of an engine together around it."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reame import _native
from reame.config import Settings
from reame.dispatcher import Dispatcher
from reame.errors import ConfigError, ModelError, RequestError, StorageError
from reame.host import usable_cores
from reame.memory.erasures import Erasure
from reame.memory.memory import Memory, Policy
from reame.memory.origin import DEFAULT_TENANT, Identity, Scope, hash_tag
from reame.memory.store import Store
from reame.memory.upkeep import Upkeep
from reame.memory.weights import hash_weights, stamp
from reame.models import resolve
from reame.prompts import Encoder, Tokenizer
from reame.runner import Runner
from reame.sessions import Sessions

# Room for a few long documents at once. A model's own limit may be 128k tokens, and gigabytes of KV.
_DEFAULT_CONTEXT = 8192
_MB = 1 << 20
_OWN_THREADS = ("reame-events", "reame-loader", "reame-reader", "reame-writer", "reame-janitor")


@dataclass(frozen=True, kw_only=True)
class LoadedModel:
    name: str
    parts: tuple[Path, ...]
    backend: _native.Backend
    tokenizer: Tokenizer
    numerics: str
    stamps: tuple[str, ...] = ()
    """Of the parts, taken before they were read."""


def load_model(settings: Settings) -> LoadedModel:
    if settings.model is None:
        raise ConfigError("No model was given.")
    local = resolve(settings.model)
    try:
        stamps = tuple(map(stamp, local.parts))
        model = _native.Model(
            str(local.path),
            own_kernels=settings.kernels == "auto",
            use_mmap=settings.use_mmap,
            use_mlock=settings.use_mlock,
        )
        backend = _native.LlamaBackend(
            model,
            cells=settings.context_length or min(model.trained_context, _DEFAULT_CONTEXT),
            parallel=settings.parallel,
            threads=settings.threads or usable_cores(),
            kv_type=settings.kv_cache_type,
        )
    except (RuntimeError, ValueError, MemoryError, OSError) as error:
        raise ModelError(f"Cannot load {local.path}: {str(error).rstrip('.')}.") from error
    # RoPE settings belong here too, but they all come from the file, which the weights' hash covers.
    numerics = f"{model.numerics} kv={settings.kv_cache_type}"
    return LoadedModel(
        name=local.name,
        parts=local.parts,
        backend=backend,
        tokenizer=_native.Tokenizer(model),
        numerics=numerics,
        stamps=stamps,
    )


class Assembly:
    def __init__(self, model: LoadedModel, settings: Settings) -> None:
        self.limits = model.backend.limits
        self._upkeep = Upkeep.of(settings.cache_directory)
        self.memory = _open_memory(model, settings, self._upkeep)
        self.runner = Runner(
            model.backend,
            self.memory,
            parallel=settings.parallel,
            drafting="off" if settings.speculation == "off" else settings.speculation_mode,
            replay=settings.replay,
        )
        encoder = Encoder(
            model.tokenizer, model.backend.vocabulary_size, wants_checkpoints=not self.limits.rewinds
        )
        context = self.limits.sequence_tokens
        self.sessions = Sessions(encoder, self.memory, self.runner, context)
        self.dispatcher = Dispatcher(encoder, self.memory, self.runner, self.sessions, context)
        self.memory.start(self.dispatcher.recompute)
        if settings.speculation != "off" and settings.speculation_mode == "auto":
            self.memory.tries.source(self.memory.identity.origin(DEFAULT_TENANT))  # For the first request.

    def forget(self, tag: str) -> dict[str, int]:
        if not isinstance(tag, str) or not tag:
            raise RequestError("A tag must be text, and not empty.", "tag")
        scope, eraser, writer = Scope(tag=hash_tag(tag)), self.memory.eraser, self.memory.tiers.writer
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
        return erased

    def close(self) -> None:
        # The garbage collector may close an engine from one of its own threads, which cannot wait for itself.
        if threading.current_thread().name.startswith(_OWN_THREADS):
            threading.Thread(target=self.close, name="engine-closer", daemon=False).start()
            return
        self.memory.stop_upkeep()
        self.runner.close()
        self.memory.close()


def _open_memory(model: LoadedModel, settings: Settings, places: Upkeep) -> Memory:
    disk = Store(places.cache_directory, settings.cache_mb * _MB) if settings.cache_mb else None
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
        ram_bytes=settings.ram_cache_mb * _MB,
        private=settings.private,
        retain_seconds=settings.retain,
        threads=settings.threads or usable_cores(),
    )
    return Memory(identity, disk, places.home, policy)


def _name_weights(model: LoadedModel, disk: Store | None) -> bytes:
    # Were the file swapped after it was loaded, one model's KV would be stored under another's name.
    with suppress(FileNotFoundError):
        weights = hash_weights(model.parts, disk)
        if all(stamp(part) == before for part, before in zip(model.parts, model.stamps, strict=False)):
            return weights
    raise ModelError(f"{model.parts[0]} changed while it was being loaded.")
