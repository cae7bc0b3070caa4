"""Rotary position settings, from a transformers configuration to GGUF."""

import math
from dataclasses import dataclass

import gguf
import numpy as np

from reame.errors import ModelError
from reame.models.convert.safetensors import Floats
from reame.models.convert.settings import Json

# llama.cpp applies YaRN with these values whatever the file says.
_FIXED_YARN = {
    "beta_fast": 32,
    "beta_slow": 1,
    "truncate": True,
    "attention_factor": None,
    "mscale": None,
    "mscale_all_dim": None,
}


@dataclass(frozen=True)
class Rope:
    base: float
    scaling: gguf.RopeScalingType | None = None
    factor: float = 1.0
    original_context: int = 0
    divisors: Floats | None = None
    """One for each frequency: how GGUF expresses Llama 3's scaling."""

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_rope_freq_base(self.base)
        if self.scaling:
            writer.add_rope_scaling_type(self.scaling)
            writer.add_rope_scaling_factor(self.factor)
        if self.original_context:
            writer.add_rope_scaling_orig_ctx_len(self.original_context)


def read_rope(config: Json, family: str, head_size: int) -> Rope:
    # transformers 5 gathered rope_theta and rope_scaling under rope_parameters.
    settings = {**config, **(config.get("rope_scaling") or config.get("rope_parameters") or {})}
    if settings.get("partial_rotary_factor") not in (None, 1) or settings.get("rope_interleaved"):
        raise ModelError("partial and interleaved rotary embeddings are not supported")
    base = float(settings.get("rope_theta", 10_000))
    kind = settings.get("rope_type") or settings.get("type") or "default"

    if kind == "default":
        return Rope(base)
    if kind == "linear":
        return Rope(base, gguf.RopeScalingType.LINEAR, float(settings["factor"]))
    if kind == "yarn":
        for key, fixed in _FIXED_YARN.items():
            if settings.get(key) not in (None, fixed):
                raise ModelError(f"yarn rope scaling with {key} = {settings[key]} is not supported")
        original = settings.get("original_max_position_embeddings") or config["max_position_embeddings"]
        return Rope(base, gguf.RopeScalingType.YARN, float(settings["factor"]), int(original))
    if kind == "llama3" and family == "llama":
        return Rope(base, divisors=_llama3_divisors(settings, base, head_size))
    raise ModelError(f"{kind} rope scaling is not supported for {family}")


def _llama3_divisors(settings: Json, base: float, head_size: int) -> Floats:
    """Leaves fast frequencies alone, slows slow ones by the whole factor, and blends in between."""
    frequencies = base ** (-np.arange(0, head_size, 2) / head_size)
    turns = frequencies * settings["original_max_position_embeddings"] / math.tau
    kept = np.interp(turns, [settings["low_freq_factor"], settings["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / settings["factor"]), np.float32)
