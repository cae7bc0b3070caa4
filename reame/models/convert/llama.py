"""Llama: its dimensions, and the tensors that follow from them. Other decoders say how they differ."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gguf

from reame.errors import ModelError
from reame.models.convert.architecture import Weight
from reame.models.convert.rope import read_rope
from reame.models.convert.safetensors import Floats
from reame.models.convert.settings import Json, read_count, require_usual
from reame.models.convert.vocabulary import read_vocabulary


class Llama:
    family = "llama"
    rotates_neighbours = True
    """Whether llama.cpp's graph of the family does. Otherwise it rotates as transformers does."""
    norms_heads = False
    """Whether each query and key is normalised before it is rotated."""

    def __init__(self, folder: Path, config: Json) -> None:
        require_usual(config, hidden_act="silu")
        self.width = read_count(config, "hidden_size")
        self.heads = read_count(config, "num_attention_heads")
        self.kv_heads = read_count(config, "num_key_value_heads", self.heads)
        self.head_size = read_count(config, "head_dim", self.width // self.heads)
        if self.heads % self.kv_heads or self.head_size % 2:
            raise ModelError(
                f"{self.heads} heads of size {self.head_size} over {self.kv_heads} KV heads are not supported"
            )
        self.context = read_count(config, "max_position_embeddings")
        self.layers = read_count(config, "num_hidden_layers")
        self.hidden_width = read_count(config, "intermediate_size")
        self.norm_epsilon = float(config.get("rms_norm_eps", 1e-6))
        self.tied = bool(config.get("tie_word_embeddings"))
        self.biased = {
            *(("attn_q", "attn_k", "attn_v", "attn_output") if config.get("attention_bias") else ()),
            *(("ffn_gate", "ffn_up", "ffn_down") if config.get("mlp_bias") else ()),
        }
        self.rope = read_rope(config, self.family, self.head_size)
        self.vocabulary = read_vocabulary(folder, read_count(config, "vocab_size"))

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_vocab_size(len(self.vocabulary.tokens))
        writer.add_context_length(self.context)
        writer.add_block_count(self.layers)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.hidden_width)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_rope_dimension_count(self.head_size)
        writer.add_layer_norm_rms_eps(self.norm_epsilon)
        self.rope.describe(writer)
        self.vocabulary.describe(writer)

    def constants(self) -> dict[str, Floats]:
        return {} if self.rope.divisors is None else {"rope_freqs.weight": self.rope.divisors}

    def weights(self) -> Iterator[Weight]:
        embedding = (len(self.vocabulary.tokens), self.width)
        yield Weight("model.embed_tokens.weight", "token_embd.weight", embedding)
        for layer in range(self.layers):
            for weight in (*self.layer_norms(), *self.attention(), *self.feed_forward()):
                source, target = f"model.layers.{layer}.{weight.source}", f"blk.{layer}.{weight.target}"
                yield replace(weight, source=source, target=target)
        yield self.norm("model.norm", "output_norm", self.width)
        if not self.tied:
            yield Weight("lm_head.weight", "output.weight", embedding)

    # The parts of a layer, under their names within it.

    def layer_norms(self) -> Iterator[Weight]:
        yield self.norm("input_layernorm", "attn_norm", self.width)
        yield self.norm("post_attention_layernorm", "ffn_norm", self.width)

    def attention(self) -> Iterator[Weight]:
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        interleaved = self.head_size if self.rotates_neighbours else 0
        yield from self.linear("self_attn.q_proj", "attn_q", (queries, self.width), interleaved)
        yield from self.linear("self_attn.k_proj", "attn_k", (keys, self.width), interleaved)
        yield from self.linear("self_attn.v_proj", "attn_v", (keys, self.width))
        yield from self.linear("self_attn.o_proj", "attn_output", (self.width, queries))
        if self.norms_heads:
            yield self.norm("self_attn.q_norm", "attn_q_norm", self.head_size)
            yield self.norm("self_attn.k_norm", "attn_k_norm", self.head_size)

    def feed_forward(self) -> Iterator[Weight]:
        yield from self.linear("mlp.gate_proj", "ffn_gate", (self.hidden_width, self.width))
        yield from self.linear("mlp.up_proj", "ffn_up", (self.hidden_width, self.width))
        yield from self.linear("mlp.down_proj", "ffn_down", (self.width, self.hidden_width))

    def norm(self, module: str, name: str, size: int) -> Weight:
        return Weight(f"{module}.weight", f"{name}.weight", (size,))

    def linear(
        self, module: str, name: str, shape: tuple[int, int], interleaved: int = 0
    ) -> Iterator[Weight]:
        yield Weight(f"{module}.weight", f"{name}.weight", shape, interleaved)
        if name in self.biased:
            yield Weight(f"{module}.bias", f"{name}.bias", shape[:1], interleaved)
