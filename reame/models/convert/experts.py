"""What mixtures of experts have in common."""

from dataclasses import dataclass

import gguf

from reame.errors import ModelError
from reame.models.convert.architecture import Weight
from reame.models.convert.settings import Json, read_count


@dataclass(frozen=True)
class Experts:
    count: int
    used: int
    """By each token."""

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_expert_count(self.count)
        writer.add_expert_used_count(self.used)

    def router(self, source: str, width: int) -> Weight:
        """It is small, and its rounding would send tokens to other experts."""
        return Weight(source, "ffn_gate_inp.weight", (self.count, width), exact=True)


def read_experts(config: Json) -> Experts:
    count = read_count(config, "num_experts" if "num_experts" in config else "num_local_experts")
    used = read_count(config, "num_experts_per_tok")
    if used > count:
        raise ModelError(f"each token is to use {used} experts, but there are {count}")
    return Experts(count, used)
