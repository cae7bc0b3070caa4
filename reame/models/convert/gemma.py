"""Gemma 3. Of a multimodal checkpoint it takes the part that reads and writes text."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gguf

from reame.errors import ModelError
from reame.models.convert.architecture import Weight
from reame.models.convert.llama import Llama
from reame.models.convert.settings import Json, read_count, require_usual

# Those of transformers. Google's multimodal checkpoints list only what differs from them.
_DEFAULTS = {
    "vocab_size": 262_208,
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "query_pre_attn_scalar": 256,
    "max_position_embeddings": 131_072,
    "tie_word_embeddings": True,
    "rope_theta": 1_000_000,
    "rope_local_base_freq": 10_000,
    "sliding_window": 4096,
    "sliding_window_pattern": 6,
}
_LAYERS_OF_27B = 62


class Gemma3(Llama):
    family = "gemma3"
    rotates_neighbours = False
    norms_heads = True

    def __init__(self, folder: Path, config: Json) -> None:
        config = _DEFAULTS | config | config.get("text_config", {})
        require_usual(
            config,
            hidden_activation="gelu_pytorch_tanh",
            attention_bias=False,
            attn_logit_softcapping=None,
            use_bidirectional_attention=False,
        )
        # transformers 5 has rotary settings for each kind of layer.
        ropes = config.get("rope_parameters") or {}
        local_rope = ropes.get("sliding_attention") or {}
        require_usual(local_rope, rope_type="default")
        # Some checkpoints also have a `hidden_act`, which transformers ignores for Gemma.
        super().__init__(
            folder, config | {"rope_parameters": ropes.get("full_attention"), "hidden_act": "silu"}
        )
        if self.rope.scaling is gguf.RopeScalingType.YARN:  # llama.cpp would apply it to the windows too.
            raise ModelError("yarn rope scaling is not supported for gemma3")
        self.local_rope_base = float(local_rope.get("rope_theta", config["rope_local_base_freq"]))
        self.window = read_count(config, "sliding_window")
        self.windowed = _windowed_layers(config, self.layers)
        self.logit_cap = float(config.get("final_logit_softcapping") or 0)
        # GGUF has no key for the scale of queries, and llama.cpp guesses it from the number of layers.
        guessed = self.width // self.heads if self.layers == _LAYERS_OF_27B else self.head_size
        self.query_gain = math.sqrt(guessed / config["query_pre_attn_scalar"])

    def describe(self, writer: gguf.GGUFWriter) -> None:
        super().describe(writer)
        if any(self.windowed):
            writer.add_sliding_window(self.window)
            writer.add_sliding_window_pattern(self.windowed)
            writer.add_rope_freq_base_swa(self.local_rope_base)
        writer.add_final_logit_softcapping(self.logit_cap)

    def layer_norms(self) -> Iterator[Weight]:
        yield self.norm("input_layernorm", "attn_norm", self.width)
        yield self.norm("post_attention_layernorm", "post_attention_norm", self.width)
        yield self.norm("pre_feedforward_layernorm", "ffn_norm", self.width)
        yield self.norm("post_feedforward_layernorm", "post_ffw_norm", self.width)

    def norm(self, module: str, name: str, size: int) -> Weight:
        """Gemma stores each factor less one."""
        gain = self.query_gain if name == "attn_q_norm" else 1
        return replace(super().norm(module, name, size), adjust=lambda values: (values + 1) * gain)


def _windowed_layers(config: Json, layers: int) -> list[bool]:
    if kinds := config.get("layer_types"):
        if len(kinds) != layers:
            raise ValueError(f"layer_types has {len(kinds)} entries for {layers} layers")
        return [kind == "sliding_attention" for kind in kinds]
    period = read_count(config, "sliding_window_pattern")
    return [(layer + 1) % period != 0 for layer in range(layers)]
