"""Starts the engine for a command."""

from typing import TYPE_CHECKING

from reame.config import Settings

if TYPE_CHECKING:
    from reame.engine import Engine


def load_engine(settings: Settings) -> "Engine":
    from reame import models
    from reame.engine import Engine

    assert settings.model is not None
    models.resolve(settings.model, progress=True)  # The engine would download it too, but in silence.
    return Engine.from_settings(settings)
