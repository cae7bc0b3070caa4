"""The Llama and Qwen2 families: their dimensions, and the tensors that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf

from reame.errors import ModelError
from reame.models.convert.rope import Rope, read_rope
from reame.models.convert.settings import Json, interpreting, read_json

_FAMILIES = {"LlamaForCausalLM": "llama", "Qwen2ForCausalLM": "qwen2"}


@dataclass(frozen=True)
class Weight:
    """A tensor that the model needs, under its name in the checkpoint and in GGUF."""

    source: str
    target: str
    shape: tuple[int, ...]
    interleaved: bool = False
    """transformers rotates a head's first half against its second; llama.cpp's Llama rotates neighbours."""


@dataclass(frozen=True)
class Architecture:
    family: str
    vocabulary_size: int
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

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_vocab_size(self.vocabulary_size)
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

    def weights(self) -> Iterator[Weight]:
        embedding = (self.vocabulary_size, self.width)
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
            interleaved = self.family == "llama" and name in ("attn_q", "attn_k")
            yield Weight(f"{source}.{module}.weight", f"{target}.{name}.weight", shape, interleaved)
            if name in self.biased:
                yield Weight(f"{source}.{module}.bias", f"{target}.{name}.bias", shape[:1], interleaved)


def read_architecture(folder: Path) -> Architecture:
    config = read_json(folder / "config.json")
    with interpreting("config.json"):
        family = _family(config)
        _refuse_variants(config)
        width, heads = _count(config, "hidden_size"), _count(config, "num_attention_heads")
        kv_heads = _count(config, "num_key_value_heads", heads)
        head_size = _count(config, "head_dim", width // heads)
        if heads % kv_heads or head_size % 2 or (family == "qwen2" and heads * head_size != width):
            raise ModelError(f"{heads} heads of size {head_size} over {kv_heads} KV heads are not supported")
        return Architecture(
            family=family,
            vocabulary_size=_count(config, "vocab_size"),
            context=_count(config, "max_position_embeddings"),
            layers=_count(config, "num_hidden_layers"),
            width=width,
            hidden_width=_count(config, "intermediate_size"),
            heads=heads,
            kv_heads=kv_heads,
            head_size=head_size,
            norm_epsilon=float(config.get("rms_norm_eps", 1e-6)),
            tied=bool(config.get("tie_word_embeddings")),
            biased=_biased(config, family),
            rope=read_rope(config, family, head_size),
        )


def _family(config: Json) -> str:
    name = (config.get("architectures") or ["unnamed"])[0]
    if name not in _FAMILIES:
        raise ModelError(
            f"its architecture is {name}, and only {' and '.join(_FAMILIES)} are supported; "
            "use a repository that has this model as GGUF"
        )
    return _FAMILIES[name]


def _refuse_variants(config: Json) -> None:
    if config.get("quantization_config"):
        raise ModelError("its weights are already quantised; use the original repository")
    if config.get("hidden_act", "silu") != "silu":
        raise ModelError(f"the activation {config['hidden_act']} is not supported")
    if config.get("use_sliding_window") and config.get("max_window_layers", 0) < config["num_hidden_layers"]:
        raise ModelError("sliding-window attention is not supported")


def _count(config: Json, key: str, default: int | None = None) -> int:
    value = config[key] if default is None else config.get(key) or default
    if not isinstance(value, int) or not 0 < value < 2**31:
        raise ValueError(f"{key} is {value!r}")
    return value


def _biased(config: Json, family: str) -> frozenset[str]:
    if family == "qwen2":
        return frozenset({"attn_q", "attn_k", "attn_v"})
    attention = ("attn_q", "attn_k", "attn_v", "attn_output") if config.get("attention_bias") else ()
    feed_forward = ("ffn_gate", "ffn_up", "ffn_down") if config.get("mlp_bias") else ()
    return frozenset(attention + feed_forward)
