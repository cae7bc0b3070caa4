"""Decides how a model is to run on this host, before any of its weights are read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from reame import _native
from reame.config import Settings
from reame.errors import ConfigError
from reame.host.choices import Choices
from reame.host.cores import Cores
from reame.host.ram import Ram
from reame.host.tuning import Tuned, Tuning
from reame.memory.fleet import connect_to
from reame.models import LocalModel, resolve
from reame.models.local import blaming
from reame.startup.needs import MemoryNeeds
from reame.startup.sizing import Sizing, fit


class Threads(NamedTuple):
    decode: int
    prefill: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class LoadPlan:
    model: LocalModel
    helper: LocalModel | None
    """A draft model, or an MTP head in a file of its own."""
    cores: Cores
    ram: Ram
    needs: MemoryNeeds
    sizing: Sizing
    choices: Choices

    @property
    def settings(self) -> Settings:
        """With all that was left open filled in, but for the threads."""
        return self.sizing.settings

    @property
    def tuning(self) -> Tuning:
        with blaming(self.model):
            return Tuning(self.cores, self.model.parts, f"{self.settings.kernels} {self.settings.use_mmap}")

    @property
    def interleaves(self) -> bool:
        return self.settings.numa == "distribute" or (
            self.settings.numa == "auto" and len(self.cores.nodes) > 1
        )

    def chooses(self, setting: str) -> bool:
        """Whether this start is the one that chooses the setting for good."""
        is_open = setting in self.settings.unset and setting not in self.choices.recall()
        return is_open and self.settings.cache_mb > 0 and not self.needs.models[0].embeds

    def races_kernels(self) -> bool:
        """llama.cpp has kernels for AMX, and Reame has none. Neither multiplies mapped weights."""
        has_amx = "AMX_INT8" in _native.cpu_features().split(",")
        return has_amx and not self.settings.use_mmap and self.chooses("kernels")

    def with_kernels(self, kernels: str) -> "LoadPlan":
        settings = replace(self.settings, kernels="stock" if kernels == "stock" else "auto")
        return replace(self, sizing=replace(self.sizing, settings=settings))

    def read_weights(self, local: LocalModel, *, mtp: bool = False) -> _native.Model:
        settings = self.settings
        with blaming(local):
            return _native.Model(
                str(local.path),
                own_kernels=settings.kernels == "auto",
                use_mmap=settings.use_mmap,
                use_mlock=settings.use_mlock,
                huge_pages=settings.huge_pages,
                interleave=self.interleaves,
                mtp=mtp,
                # One that was fitted follows free memory, which LongRoPE's factors must not.
                context=0 if "context_length" in settings.unset else settings.context_length or 0,
            )

    def measures(self, tuned: Tuned | None) -> bool:
        """Whether a start times the threads. With nothing to be written, every start would."""
        has_choice = self.settings.threads is None and len(self.tuning.candidates()) > 1
        return has_choice and not tuned and self.settings.cache_mb > 0 and not self.needs.models[0].embeds

    def threads(self, tuned: Tuned | None) -> Threads:
        if given := self.settings.threads:
            found = Threads(given, given, "set")
        elif tuned:
            found = Threads(
                tuned.decode, tuned.prefill, f"measured {'by reame tune' if tuned.thorough else 'briefly'}"
            )
        else:
            found = Threads(self.cores.usual, self.cores.usual, f"from {self.cores}")
        return found._replace(prefill=self.settings.prefill_threads or found.prefill)


def model_drafts(settings: Settings) -> bool:
    return settings.speculation != "off" and settings.speculation_mode != "lookup"


def make_plan(settings: Settings) -> LoadPlan:
    if settings.model is None:
        raise ConfigError("No model was given.")
    if settings.draft_model and settings.speculation_mode == "lookup":
        raise ConfigError("The speculation mode 'lookup' uses no draft model. Set it to auto, or name none.")
    connect_to(settings)  # A missing extra or a wrong option should not cost a download.
    model = resolve(settings.model)
    helper_name: str | Path | None = settings.draft_model or model.drafter
    helper = resolve(str(helper_name)) if model_drafts(settings) and helper_name else None

    needs = MemoryNeeds(model.name, [_footprint(each) for each in (model, helper) if each])
    cores, ram = Cores.find(), Ram.find()
    if settings.numa == "isolate":
        cores = Cores.find(among=max(cores.nodes, key=len))
    with blaming(model):
        choices = Choices(model.parts)
    kept = choices.recall()
    sizing = fit(settings, needs, ram, cores, kept.get("kv_cache_type"))
    plan = LoadPlan(
        model=model, helper=helper, cores=cores, ram=ram, needs=needs, sizing=sizing, choices=choices
    )
    return plan.with_kernels(kept["kernels"]) if "kernels" in kept.keys() & settings.unset else plan


def _footprint(model: LocalModel) -> _native.Footprint:
    with blaming(model):
        return _native.Footprint(str(model.path))
