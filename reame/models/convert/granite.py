"""Granite 3, with or without experts: Llama with four multipliers."""

from collections.abc import Iterator
from pathlib import Path

import gguf

from reame.models.convert.architecture import Weight
from reame.models.convert.experts import read_experts
from reame.models.convert.llama import Llama
from reame.models.convert.settings import Json


class Granite(Llama):
    family = "granite"

    def __init__(self, folder: Path, config: Json) -> None:
        super().__init__(folder, config)
        self.embedding_scale = float(config.get("embedding_multiplier", 1))
        self.attention_scale = float(config.get("attention_multiplier", 1))
        self.residual_scale = float(config.get("residual_multiplier", 1))
        self.logit_divisor = float(config.get("logits_scaling", 1))

    def describe(self, writer: gguf.GGUFWriter) -> None:
        super().describe(writer)
        writer.add_embedding_scale(self.embedding_scale)
        writer.add_attention_scale(self.attention_scale)
        writer.add_residual_scale(self.residual_scale)
        writer.add_logit_scale(self.logit_divisor)


class GraniteMoe(Granite):
    family = "granitemoe"

    def __init__(self, folder: Path, config: Json) -> None:
        super().__init__(folder, config)
        self.experts = read_experts(config)

    def describe(self, writer: gguf.GGUFWriter) -> None:
        super().describe(writer)
        self.experts.describe(writer)

    def feed_forward(self) -> Iterator[Weight]:
        up = (self.experts.count, self.hidden_width, self.width)
        down = (self.experts.count, self.width, self.hidden_width)
        yield self.experts.router("block_sparse_moe.router.layer.weight", self.width)
        yield Weight("block_sparse_moe.input_linear.weight", "ffn_gate_exps.weight", up, half=0)
        yield Weight("block_sparse_moe.input_linear.weight", "ffn_up_exps.weight", up, half=1)
        yield Weight("block_sparse_moe.output_linear.weight", "ffn_down_exps.weight", down)
