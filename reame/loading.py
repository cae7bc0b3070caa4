"""Loads a model, and whatever model drafts for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reame import _native
from reame.config import Settings
from reame.errors import ConfigError, ModelError
from reame.host import usable_cores
from reame.memory.weights import stamp
from reame.models import LocalModel, resolve

# Room for a few long documents at once. A model's own limit may be 128k tokens, and gigabytes of KV.
_DEFAULT_CONTEXT = 8192
# A text is embedded in one pass, whose memory grows with the longest that is allowed.
_DEFAULT_EMBEDDING_CONTEXT = 2048


@dataclass(frozen=True, kw_only=True)
class LoadedModel:
    name: str
    parts: tuple[Path, ...]
    backend: _native.Backend
    tokenizer: _native.Tokenizer
    numerics: str
    stamps: tuple[str, ...] = ()
    """Of the parts, taken before they were read."""
    draft_source: _native.DraftSource | None = None
    """A draft model or an MTP head."""


@dataclass(frozen=True, kw_only=True)
class LoadedEmbedder:
    name: str
    embedder: _native.Embedder
    numerics: str


def load_model(settings: Settings) -> LoadedModel | LoadedEmbedder:
    if settings.model is None:
        raise ConfigError("No model was given.")
    if settings.draft_model and settings.speculation_mode == "lookup":
        raise ConfigError("The speculation mode 'lookup' uses no draft model. Set it to auto, or name none.")
    local = resolve(settings.model)
    model_drafts = settings.speculation != "off" and settings.speculation_mode != "lookup"
    helper_name = settings.draft_model or local.drafter
    helper_file = resolve(str(helper_name)) if model_drafts and helper_name else None

    helper = _read(helper_file, settings, mtp=False) if helper_file else None
    with _blaming(local):
        stamps = tuple(map(stamp, local.parts))
    model = _read(local, settings, mtp=model_drafts and helper is None)
    if model.embeds:
        tokens = min(model.trained_context, settings.context_length or _DEFAULT_EMBEDDING_CONTEXT)
        with _blaming(local):
            embedder = _native.Embedder(model, most_tokens=tokens, threads=settings.threads or usable_cores())
        return LoadedEmbedder(name=local.name, embedder=embedder, numerics=model.numerics)
    cells = settings.context_length or min(model.trained_context, _DEFAULT_CONTEXT)
    with _blaming(local):
        backend = _run(model, cells, settings, drafter=helper if helper and helper.is_drafter else None)

    source: _native.DraftSource | None = backend.head
    if helper_file and helper and not helper.is_drafter:
        with _blaming(helper_file):
            helper_backend = _run(helper, min(cells, helper.trained_context), settings)
        try:
            source = _native.ModelSource(helper_backend, backend)
        except ValueError as error:
            message = f"{helper_file.name} cannot draft for {local.name}, as its vocabulary differs: {error}."
            raise ModelError(message) from None
    if model_drafts and settings.speculation_mode == "model" and source is None:
        raise ConfigError(
            f"The speculation mode 'model' needs a draft model, and {local.name} has no MTP head."
        )

    return LoadedModel(
        name=local.name,
        parts=local.parts,
        backend=backend,
        tokenizer=_native.Tokenizer(model),
        # RoPE settings belong here too, but they all come from the file, which the weights' hash covers.
        numerics=f"{model.numerics} kv={settings.kv_cache_type}",
        stamps=stamps,
        draft_source=source,
    )


def _read(local: LocalModel, settings: Settings, *, mtp: bool) -> _native.Model:
    with _blaming(local):
        return _native.Model(
            str(local.path),
            own_kernels=settings.kernels == "auto",
            use_mmap=settings.use_mmap,
            use_mlock=settings.use_mlock,
            mtp=mtp,
        )


def _run(
    model: _native.Model, cells: int, settings: Settings, drafter: _native.Model | None = None
) -> _native.LlamaBackend:
    return _native.LlamaBackend(
        model,
        cells=cells,
        parallel=settings.parallel,
        threads=settings.threads or usable_cores(),
        kv_type=settings.kv_cache_type,
        drafter=drafter,
    )


@contextmanager
def _blaming(local: LocalModel) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, MemoryError, OSError) as error:
        raise ModelError(f"Cannot load {local.path}: {str(error).rstrip('.')}.") from error
