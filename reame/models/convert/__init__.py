"""Converts transformers checkpoints from safetensors to GGUF, without torch."""

from reame.models.convert.checkpoint import Checkpoint
from reame.models.convert.settings import SETTINGS_FILES

__all__ = ["SETTINGS_FILES", "Checkpoint"]
