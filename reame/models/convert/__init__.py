"""Converts Llama and Qwen2 checkpoints from safetensors to GGUF, without torch."""

from reame.models.convert.checkpoint import Checkpoint
from reame.models.convert.settings import OPTIONAL_FILES, REQUIRED_FILES

__all__ = ["OPTIONAL_FILES", "REQUIRED_FILES", "Checkpoint"]
