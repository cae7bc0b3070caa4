"""BERT encoders, as sentence-transformers saves them: their dimensions, pooling and tensors."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
from gguf import PoolingType

from reame.errors import ModelError
from reame.models.convert.architecture import Weight
from reame.models.convert.bert_vocabulary import BertVocabulary, read_bert_vocabulary
from reame.models.convert.safetensors import Floats
from reame.models.convert.settings import Json, interpreting, read_count, read_json, require_usual

_POOLING_FOLDER = "1_Pooling"
# Older versions of sentence-transformers have a flag for each mode, and newer ones give its name.
_POOLINGS = {
    "mean": PoolingType.MEAN,
    "mean_tokens": PoolingType.MEAN,
    "cls": PoolingType.CLS,
    "cls_token": PoolingType.CLS,
    "lasttoken": PoolingType.LAST,
}


@dataclass(frozen=True)
class Bert:
    context: int
    layers: int
    width: int
    hidden_width: int
    heads: int
    token_types: int
    norm_epsilon: float
    pooling: PoolingType
    vocabulary: BertVocabulary
    family = "bert"

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_context_length(self.context)
        writer.add_block_count(self.layers)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.hidden_width)
        writer.add_head_count(self.heads)
        writer.add_token_type_count(self.token_types)
        writer.add_layer_norm_eps(self.norm_epsilon)
        writer.add_causal_attention(False)
        writer.add_pooling_type(self.pooling)
        self.vocabulary.describe(writer)

    def constants(self) -> dict[str, Floats]:
        return {}

    def weights(self) -> Iterator[Weight]:
        for table, name, rows, exact in (
            ("word", "token_embd", len(self.vocabulary.tokens), False),
            ("position", "position_embd", self.context, True),
            ("token_type", "token_types", self.token_types, True),
        ):
            source = f"embeddings.{table}_embeddings.weight"
            yield Weight(source, f"{name}.weight", (rows, self.width), exact=exact)
        yield from _with_bias("embeddings.LayerNorm", "token_embd_norm", (self.width,))
        square = (self.width, self.width)
        for layer in range(self.layers):
            for module, name, shape in (
                ("attention.self.query", "attn_q", square),
                ("attention.self.key", "attn_k", square),
                ("attention.self.value", "attn_v", square),
                ("attention.output.dense", "attn_output", square),
                ("attention.output.LayerNorm", "attn_output_norm", (self.width,)),
                ("intermediate.dense", "ffn_up", (self.hidden_width, self.width)),
                ("output.dense", "ffn_down", (self.width, self.hidden_width)),
                ("output.LayerNorm", "layer_output_norm", (self.width,)),
            ):
                yield from _with_bias(f"encoder.layer.{layer}.{module}", f"blk.{layer}.{name}", shape)


def _with_bias(source: str, target: str, shape: tuple[int, ...]) -> Iterator[Weight]:
    yield Weight(f"{source}.weight", f"{target}.weight", shape)
    yield Weight(f"{source}.bias", f"{target}.bias", shape[:1])


def read_bert(folder: Path, config: Json) -> Bert:
    with interpreting("config.json"):
        require_usual(config, hidden_act="gelu", position_embedding_type="absolute")
        width, heads = read_count(config, "hidden_size"), read_count(config, "num_attention_heads")
        if width % heads:
            raise ModelError(f"{heads} heads do not divide a width of {width}")
        return Bert(
            context=read_count(config, "max_position_embeddings"),
            layers=read_count(config, "num_hidden_layers"),
            width=width,
            hidden_width=read_count(config, "intermediate_size"),
            heads=heads,
            token_types=read_count(config, "type_vocab_size", 2),
            norm_epsilon=float(config.get("layer_norm_eps", 1e-12)),
            pooling=_read_pooling(folder),
            vocabulary=read_bert_vocabulary(folder, read_count(config, "vocab_size")),
        )


def _read_pooling(folder: Path) -> PoolingType:
    """A checkpoint that says nothing gets the mean, as it does in sentence-transformers."""
    if not (path := folder / "modules.json").exists():
        return PoolingType.MEAN
    with interpreting(path.name):
        modules = [(each["type"].rpartition(".")[2], each["path"]) for each in json.loads(path.read_bytes())]
    steps = [module for module in modules if module[0] != "Normalize"]  # Every vector is normalised.
    if steps != [("Transformer", ""), ("Pooling", _POOLING_FOLDER)]:
        names = ", ".join(name for name, _ in modules)
        raise ModelError(
            f"its modules are {names}, and only Transformer, Pooling and Normalize are supported"
        )

    if not (path := folder / _POOLING_FOLDER / "config.json").exists():
        raise ModelError(f"it has no {_POOLING_FOLDER}/config.json")
    settings = read_json(path)
    flagged = [key for key, is_set in settings.items() if key.startswith("pooling_mode_") and is_set]
    mode = str(settings.get("pooling_mode") or " and ".join(flagged).replace("pooling_mode_", ""))
    if mode not in _POOLINGS:
        raise ModelError(
            f"its pooling is {mode or 'not given'}, and only mean, CLS and last token are supported"
        )
    return _POOLINGS[mode]
