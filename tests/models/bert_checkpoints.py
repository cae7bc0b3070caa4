"""Tiny sentence-transformers checkpoints, and what they should compute."""

import base64
import json
import math
import string

import numpy as np

from tests.models.checkpoints import added_token, safetensors

CONFIG = {
    "architectures": ["BertModel"],
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "max_position_embeddings": 64,
    "type_vocab_size": 2,
    "layer_norm_eps": 1e-12,
}
MODULES = [
    {"path": "", "type": "sentence_transformers.models.Transformer"},
    {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
    {"path": "2_Normalize", "type": "sentence_transformers.models.Normalize"},
]
LETTERS = [*string.ascii_lowercase, *string.digits, *"HÉé한", *"한", *"हिनदी"]
WORDS = ["the", "card", "Hello", "hello", "cafe", "café"]


def around(first, last):
    markers = [{"SpecialToken": {"id": marker, "type_id": 0}} for marker in (first, last)]
    text = {"Sequence": {"id": "A", "type_id": 0}}
    return {
        "type": "TemplateProcessing",
        "single": [markers[0], text, markers[1]],
        "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {
            marker: {"id": marker, "ids": [index], "tokens": [marker]}
            for index, marker in enumerate((first, last), 1)
        },
    }


def word_piece(**normalizer):
    special = ["[UNK]", "[CLS]", "[SEP]"]
    tokens = [
        *special,
        *string.punctuation,
        *"中文",
        *LETTERS,
        *WORDS,
        *(f"##{c}" for c in [*LETTERS, "ing"]),
    ]
    return {
        "version": "1.0",
        "added_tokens": [added_token(*each) for each in enumerate(special)],
        "normalizer": {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
        | {"strip_accents": None, "lowercase": True}
        | normalizer,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": around("[CLS]", "[SEP]"),
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: index for index, token in enumerate(tokens)},
        },
    }


def spaces_map():
    """SentencePiece's double array, with rules that turn a tab or a line break into a space."""
    units = np.zeros(1024, "<u4")
    units[0], units[512] = 256 << 10, 1 << 31
    for byte in b"\t\n\r":
        units[256 ^ byte] = byte | 1 << 8 | (256 ^ byte ^ 512) << 10
    return base64.b64encode(units.nbytes.to_bytes(4, "little") + units.tobytes() + b" \0").decode()


def unigram():
    special = ["<unk>", "<s>", "</s>"]
    pieces = ["▁", *string.punctuation, *"中文PAD", *LETTERS, *(f"▁{word}" for word in WORDS), "ing", "he"]
    scores = np.random.default_rng(0).uniform(-9, -3, len(pieces)).tolist()
    return {
        "version": "1.0",
        "added_tokens": [added_token(*each) for each in enumerate(special)],
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": spaces_map()},
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [
                {"type": "WhitespaceSplit"},
                {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True},
            ],
        },
        "post_processor": around("<s>", "</s>"),
        "model": {
            "type": "Unigram",
            "unk_id": 0,
            "vocab": [*((token, 0.0) for token in special), *zip(pieces, scores, strict=True)],
        },
    }


def random_weights(seed=0):
    random, weights = np.random.default_rng(seed), {}
    width, hidden = CONFIG["hidden_size"], CONFIG["intermediate_size"]

    def linear(name, rows, columns):
        weights[f"{name}.weight"] = random.normal(0, columns**-0.5, (rows, columns))
        weights[f"{name}.bias"] = random.normal(0, 0.2, rows)

    def norm(name):
        weights[f"{name}.LayerNorm.weight"] = random.uniform(0.5, 1.5, width)
        weights[f"{name}.LayerNorm.bias"] = random.normal(0, 0.2, width)

    for table, key in (
        ("word", "vocab_size"),
        ("position", "max_position_embeddings"),
        ("token_type", "type_vocab_size"),
    ):
        weights[f"embeddings.{table}_embeddings.weight"] = random.normal(0, 1, (CONFIG[key], width))
    norm("embeddings")
    for layer in (f"encoder.layer.{n}" for n in range(CONFIG["num_hidden_layers"])):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            linear(f"{layer}.attention.{name}", width, width)
        linear(f"{layer}.intermediate.dense", hidden, width)
        linear(f"{layer}.output.dense", width, hidden)
        norm(f"{layer}.attention.output")
        norm(f"{layer}.output")
    linear("pooler.dense", width, width)
    return {name: values.astype(np.float32) for name, values in weights.items()}


def repository(replace=None, seed=0):
    """The files of a checkpoint. `replace` gives files as JSON, and removes those that are None."""
    files = {
        "config.json": CONFIG,
        "tokenizer.json": word_piece(),
        "modules.json": MODULES,
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False},
    } | (replace or {})
    encoded = {name: json.dumps(content).encode() for name, content in files.items() if content is not None}
    return encoded | {"model.safetensors": safetensors(random_weights(seed), "F32")}


def forward(weights, config, tokens):
    """Each token's state after each layer, in the conventions of transformers."""
    length, heads = len(tokens), config["num_attention_heads"]
    erf = np.vectorize(math.erf)

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def attend(name, x):
        q, k, v = (
            linear(f"{name}.self.{part}", x).reshape(length, heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1]))
        mixed = scores / scores.sum(-1, keepdims=True) @ v
        return linear(f"{name}.output.dense", mixed.swapaxes(0, 1).reshape(length, -1))

    x = weights["embeddings.word_embeddings.weight"][tokens].astype(np.float64)
    x += weights["embeddings.position_embeddings.weight"][:length]
    x = norm("embeddings", x + weights["embeddings.token_type_embeddings.weight"][0])
    states = []
    for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        x = norm(f"{layer}.attention.output", x + attend(f"{layer}.attention", x))
        up = linear(f"{layer}.intermediate.dense", x)
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", up * (1 + erf(up / 2**0.5)) / 2))
        states.append(x)
    return np.array(states)
