"""Reame's settings, and the places that they come from."""

from reame.config.load import load_settings
from reame.config.settings import Settings

__all__ = ["Settings", "load_settings"]
