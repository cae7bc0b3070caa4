"""Finds the model for a command, and plans or starts its engine."""

from typing import TYPE_CHECKING

from reame.config import Settings
from reame.errors import ConfigError

if TYPE_CHECKING:
    from reame.engine import Engine
    from reame.startup.planning import LoadPlan


def named_model(settings: Settings) -> str:
    if settings.model is None:
        raise ConfigError(
            "Name a model, as in 'reame run smollm2-360m', or set [model] path in a --config file."
        )
    return settings.model


def plan_for(settings: Settings) -> "LoadPlan":
    from reame.startup.planning import make_plan

    _download(settings)
    return make_plan(settings)


def load_engine(settings: Settings) -> "Engine":
    from reame.engine import Engine

    _download(settings)
    return Engine.from_settings(settings)


def _download(settings: Settings) -> None:
    from reame import models

    models.resolve(named_model(settings), progress=True)  # The engine would download it too, but in silence.
