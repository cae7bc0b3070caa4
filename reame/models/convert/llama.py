"""The Llama and Qwen2 families: their dimensions, and the tensors that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf

from reame.errors import ModelError
from reame.models.convert.architecture import Weight
from reame.models.convert.rope import Rope, read_rope
from reame.models.convert.safetensors import Floats
from reame.models.convert.settings import Json, interpreting, read_count
from reame.models.convert.vocabulary import Vocabulary, read_vocabulary


@dataclass(frozen=True)
class Llama:
    family: str
    context: int
    layers: int
    width: int
    hidden_width: int
    heads: int
    kv_heads: int
    head_size: int
    norm_epsilon: float
    tied: bool
    biased: frozenset[str]
    rope: Rope
    vocabulary: Vocabulary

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
            yield from self._layer_weights(f"model.layers.{layer}", f"blk.{layer}")
        yield Weight("model.norm.weight", "output_norm.weight", (self.width,))
        if not self.tied:
            yield Weight("lm_head.weight", "output.weight", embedding)

    def _layer_weights(self, source: str, target: str) -> Iterator[Weight]:
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        for module, name, shape in (
            ("input_layernorm", "attn_norm", (self.width,)),
            ("self_attn.q_proj", "attn_q", (queries, self.width)),
            ("self_attn.k_proj", "attn_k", (keys, self.width)),
            ("self_attn.v_proj", "attn_v", (keys, self.width)),
            ("self_attn.o_proj", "attn_output", (self.width, queries)),
            ("post_attention_layernorm", "ffn_norm", (self.width,)),
            ("mlp.gate_proj", "ffn_gate", (self.hidden_width, self.width)),
            ("mlp.up_proj", "ffn_up", (self.hidden_width, self.width)),
            ("mlp.down_proj", "ffn_down", (self.width, self.hidden_width)),
        ):
            interleaved = self.head_size if self.family == "llama" and name in ("attn_q", "attn_k") else 0
            yield Weight(f"{source}.{module}.weight", f"{target}.{name}.weight", shape, interleaved)
            if name in self.biased:
                yield Weight(f"{source}.{module}.bias", f"{target}.{name}.bias", shape[:1], interleaved)


def read_llama(folder: Path, config: Json, *, family: str) -> Llama:
    with interpreting("config.json"):
        _refuse_variants(config)
        width, heads = read_count(config, "hidden_size"), read_count(config, "num_attention_heads")
        kv_heads = read_count(config, "num_key_value_heads", heads)
        head_size = read_count(config, "head_dim", width // heads)
        if heads % kv_heads or head_size % 2 or (family == "qwen2" and heads * head_size != width):
            raise ModelError(f"{heads} heads of size {head_size} over {kv_heads} KV heads are not supported")
        return Llama(
            family=family,
            context=read_count(config, "max_position_embeddings"),
            layers=read_count(config, "num_hidden_layers"),
            width=width,
            hidden_width=read_count(config, "intermediate_size"),
            heads=heads,
            kv_heads=kv_heads,
            head_size=head_size,
            norm_epsilon=float(config.get("rms_norm_eps", 1e-6)),
            tied=bool(config.get("tie_word_embeddings")),
            biased=_biased(config, family),
            rope=read_rope(config, family, head_size),
            vocabulary=read_vocabulary(folder, read_count(config, "vocab_size")),
        )


def _refuse_variants(config: Json) -> None:
    if config.get("hidden_act", "silu") != "silu":
        raise ModelError(f"the activation {config['hidden_act']} is not supported")
    if config.get("use_sliding_window") and config.get("max_window_layers", 0) < config["num_hidden_layers"]:
        raise ModelError("sliding-window attention is not supported")


def _biased(config: Json, family: str) -> frozenset[str]:
    if family == "qwen2":
        return frozenset({"attn_q", "attn_k", "attn_v"})
    attention = ("attn_q", "attn_k", "attn_v", "attn_output") if config.get("attention_bias") else ()
    feed_forward = ("ffn_gate", "ffn_up", "ffn_down") if config.get("mlp_bias") else ()
    return frozenset(attention + feed_forward)
