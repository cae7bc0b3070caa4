"""Qwen2, and Qwen3 with or without experts."""

from collections.abc import Iterator
from pathlib import Path

import gguf

from reame.errors import ModelError
from reame.models.convert.architecture import Weight
from reame.models.convert.experts import read_experts
from reame.models.convert.llama import Llama
from reame.models.convert.settings import Json, read_count, require_usual


class Qwen2(Llama):
    family = "qwen2"
    rotates_neighbours = False

    def __init__(self, folder: Path, config: Json) -> None:
        _refuse_windows(config)
        super().__init__(folder, config)
        if self.heads * self.head_size != self.width:
            raise ModelError(f"{self.heads} heads of size {self.head_size} must fill a width of {self.width}")
        self.biased = {"attn_q", "attn_k", "attn_v"}


class Qwen3(Llama):
    family = "qwen3"
    rotates_neighbours = False
    norms_heads = True

    def __init__(self, folder: Path, config: Json) -> None:
        _refuse_windows(config)
        require_usual(config, attention_bias=False)
        super().__init__(folder, config)


class Qwen3Moe(Qwen3):
    family = "qwen3moe"

    def __init__(self, folder: Path, config: Json) -> None:
        require_usual(
            {"norm_topk_prob": False} | config,
            norm_topk_prob=True,
            decoder_sparse_step=1,
            mlp_only_layers=[],
            use_sliding_window=False,
        )
        super().__init__(folder, config)
        self.experts = read_experts(config)
        self.expert_width = read_count(config, "moe_intermediate_size")

    def describe(self, writer: gguf.GGUFWriter) -> None:
        super().describe(writer)
        self.experts.describe(writer)
        writer.add_expert_feed_forward_length(self.expert_width)

    def feed_forward(self) -> Iterator[Weight]:
        up = (self.experts.count, self.expert_width, self.width)
        down = (self.experts.count, self.width, self.expert_width)
        yield self.experts.router("mlp.gate.weight", self.width)
        yield Weight("mlp.experts.{}.gate_proj.weight", "ffn_gate_exps.weight", up)
        yield Weight("mlp.experts.{}.up_proj.weight", "ffn_up_exps.weight", up)
        yield Weight("mlp.experts.{}.down_proj.weight", "ffn_down_exps.weight", down)


def _refuse_windows(config: Json) -> None:
    if config.get("use_sliding_window") and config.get("max_window_layers", 0) < config["num_hidden_layers"]:
        raise ModelError("sliding-window attention is not supported")
