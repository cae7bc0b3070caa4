"""Loads a model, and puts the parts of an engine together around it."""

from dataclasses import dataclass
from pathlib import Path

from reame import _native
from reame.config import Settings
from reame.dispatcher import Dispatcher
from reame.errors import ConfigError, ModelError, RequestError
from reame.host import usable_cores
from reame.memory.memory import Memory, Policy, open_disk
from reame.memory.origin import Identity, Scope, hash_tag
from reame.memory.upkeep import Upkeep
from reame.memory.weights import hash_weights
from reame.models import resolve
from reame.prompts import Encoder, Tokenizer
from reame.runner import Runner
from reame.sessions import Sessions

# Room for a few long documents at once. A model's own limit may be 128k tokens, and gigabytes of KV.
_DEFAULT_CONTEXT = 8192
_MB = 1 << 20


@dataclass(frozen=True, kw_only=True)
class LoadedModel:
    name: str
    parts: tuple[Path, ...]
    backend: _native.Backend
    tokenizer: Tokenizer
    numerics: str


def load_model(settings: Settings) -> LoadedModel:
    if settings.model is None:
        raise ConfigError("No model was given.")
    local = resolve(settings.model)
    try:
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
    except (RuntimeError, ValueError, MemoryError) as error:
        raise ModelError(f"Cannot load {local.path}: {str(error).rstrip('.')}.") from error
    # RoPE settings belong here too, but they all come from the file, which the weights' hash covers.
    numerics = f"{model.numerics} kv={settings.kv_cache_type}"
    return LoadedModel(
        name=local.name,
        parts=local.parts,
        backend=backend,
        tokenizer=_native.Tokenizer(model),
        numerics=numerics,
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

    def forget(self, tag: str) -> dict[str, int]:
        if not isinstance(tag, str) or not tag:
            raise RequestError("A tag must be text, and not empty.", "tag")
        self.memory.tiers.writer.flush()  # So that the counts include what was still queued.
        erased = self._upkeep.erase(Scope(tag=hash_tag(tag)))
        self.memory.obey_erasures()
        self.memory.tiers.writer.flush()
        return erased

    def close(self) -> None:
        self.memory.stop_upkeep()
        self.runner.close()
        self.memory.close()


def _open_memory(model: LoadedModel, settings: Settings, places: Upkeep) -> Memory:
    disk = open_disk(places.cache_directory, settings.cache_mb * _MB) if settings.cache_mb else None
    limits = model.backend.limits
    identity = Identity(
        name=model.name,
        weights=hash_weights(model.parts, disk),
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
