"""Loads a model as planned, and whatever model drafts for it."""

import logging
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reame import _native
from reame.config import Settings
from reame.config.settings import SPECS
from reame.errors import ConfigError, ModelError
from reame.host.neighbours import BackOff
from reame.memory.weights import stamp
from reame.models.local import blaming
from reame.startup.kernels import faster_kernels, left_to_ggml
from reame.startup.planning import LoadPlan, model_drafts
from reame.startup.tokenizer import tokenizer_of

log = logging.getLogger("reame")

# The variables with which llama.cpp computes something else, or in another order.
_SWITCHES = (
    "GGML_CPU_DISABLE_FUSION",
    "GGML_CPU_TILED_MM",
    "GGML_CPU_TILED_MM_FORCE",
    "LLAMA_ATTN_ROT_DISABLE",
    "LLAMA_DSV41_SPARSE",
    "LLAMA_KV_ROWS_DISABLE",
    "LLAMA_MOE_RANDOM_ROUTING",
)


@dataclass(frozen=True, kw_only=True)
class LoadedModel:
    name: str
    parts: tuple[Path, ...]
    backend: _native.Backend
    tokenizer: _native.Tokenizer
    numerics: str
    trained_context: int | None = None
    stamps: tuple[str, ...] = ()
    """Of the parts, taken before they were read."""
    draft_source: _native.DraftSource | None = None
    """A draft model or an MTP head."""
    back_off: BackOff | None = None
    """Not yet started."""
    pooling: _native.Pooling = _native.Pooling.none
    """An embedding model has one, and generates nothing."""


def load_model(plan: LoadPlan) -> LoadedModel:
    plan.needs.refuse_if_too_large(plan.settings, plan.ram)
    if plan.races_kernels():
        plan = plan.with_kernels(faster_kernels(plan))
        _keep(plan, "kernels")
    _announce(plan)
    loaded = _load(plan)
    _keep(plan, "kv_cache_type")
    return loaded


def _keep(plan: LoadPlan, setting: str) -> None:
    if plan.chooses(setting):
        value = getattr(plan.settings, setting)
        try:
            plan.choices.keep(setting, value)
        except OSError as error:
            log.warning(
                "Set %s %s, or a restart may choose otherwise: %s.", SPECS[setting].flag, value, error
            )


def _announce(plan: LoadPlan) -> None:
    settings, name = plan.settings, plan.model.name
    if reduced := [f"{SPECS[each].flag} {getattr(settings, each)}" for each in plan.sizing.reduced]:
        log.warning("Memory is short (%s), so %s runs with %s.", plan.ram, name, " ".join(reduced))
    if share := left_to_ggml(plan):
        was_asked = settings.kernels == "stock" and "kernels" not in settings.unset
        log.log(
            logging.INFO if was_asked else logging.WARNING,
            "%s runs on llama.cpp's kernels for %s, so the same request may not always give the same answer.",
            name,
            share,
        )


def _load(plan: LoadPlan) -> LoadedModel:
    settings, local, cells = plan.settings, plan.model, plan.needs.cells(plan.settings)
    helper = plan.read_weights(plan.helper) if plan.helper else None
    with blaming(local):
        stamps = tuple(map(stamp, local.parts))
    model = plan.read_weights(local, mtp=model_drafts(settings) and helper is None)
    numerics = model.numerics + "".join(
        f" {name}={os.environ[name]}" for name in _SWITCHES if name in os.environ
    )
    loaded = partial(
        LoadedModel,
        name=local.name,
        parts=local.parts,
        stamps=stamps,
        trained_context=model.trained_context,
        tokenizer=tokenizer_of(model),
    )
    if model.pooling is not _native.Pooling.none:
        with blaming(local):
            embedder = _native.create_embedder(
                model, most_tokens=cells[0], threads=plan.threads(None).prefill
            )
        return loaded(backend=embedder, numerics=f"{numerics} embedder", pooling=model.pooling)
    with blaming(local):
        backends = [_run(model, cells[0], settings, drafter=helper if helper and helper.is_drafter else None)]

    source: _native.DraftSource | None = backends[0].head
    if plan.helper and helper and not helper.is_drafter:
        with blaming(plan.helper):
            backends.append(_run(helper, cells[1], settings))
        try:
            source = _native.ModelSource(backends[1], backends[0])
        except ValueError as error:
            message = f"{plan.helper.name} cannot draft for {local.name}, as its vocabulary differs: {error}."
            raise ModelError(message) from None
    if model_drafts(settings) and settings.speculation_mode == "model" and source is None:
        raise ConfigError(
            f"The speculation mode 'model' needs a draft model, and {local.name} has no MTP head."
        )

    with blaming(local):
        back_off = _set_threads(backends, plan)
    return loaded(
        backend=backends[0],
        numerics=f"{numerics} kv={settings.kv_cache_type}",
        draft_source=source,
        back_off=back_off,
    )


def _run(
    model: _native.Model, cells: int, settings: Settings, drafter: _native.Model | None = None
) -> _native.LlamaBackend:
    return _native.LlamaBackend(
        model, cells=cells, parallel=settings.parallel, kv_type=settings.kv_cache_type, drafter=drafter
    )


def _set_threads(backends: list[_native.LlamaBackend], plan: LoadPlan) -> BackOff | None:
    def apply(decode: int, prefill: int) -> None:
        for backend in backends:
            backend.set_threads(decode, prefill)

    settings, tuned = plan.settings, plan.tuning.recall()
    if plan.measures(tuned):
        tuned = plan.tuning.measure_briefly(backends[0])
    decode, prefill, _ = plan.threads(tuned)
    apply(decode, prefill)
    is_fixed = settings.threads or settings.prefill_threads or max(decode, prefill) == 1
    return None if is_fixed else BackOff((decode, prefill), plan.cores.cpus, apply)
