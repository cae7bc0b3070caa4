"""Decides how a model is to run on this host, before any of its weights are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reame import _native
from reame.config import Settings
from reame.errors import ConfigError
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
    tuning: Tuning

    @property
    def settings(self) -> Settings:
        """With all that was left open filled in, but for the threads."""
        return self.sizing.settings

    @property
    def interleaves(self) -> bool:
        return self.settings.numa == "distribute" or (
            self.settings.numa == "auto" and len(self.cores.nodes) > 1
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
        tuning = Tuning(cores, model.parts, f"{settings.kernels} {settings.use_mmap}")
    sizing = fit(settings, needs, ram, cores)
    return LoadPlan(
        model=model, helper=helper, cores=cores, ram=ram, needs=needs, sizing=sizing, tuning=tuning
    )


def _footprint(model: LocalModel) -> _native.Footprint:
    with blaming(model):
        return _native.Footprint(str(model.path))
