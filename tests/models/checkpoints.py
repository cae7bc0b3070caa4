"""Tiny transformers checkpoints, and what they should compute."""

import json
import math

import numpy as np

from tests.support.tiny_models import byte_alphabet

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "eos_token_id": 257,
}
QWEN2 = {"architectures": ["Qwen2ForCausalLM"]}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}


def added_token(index, content, special=True):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": index, "content": content, "special": special, **flags}


def byte_tokenizer():
    vocabulary = {token: index for index, token in enumerate([*byte_alphabet(), "ab"])}
    return {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": [["a", "b"]]},
        "pre_tokenizer": BYTE_LEVEL,
        "added_tokens": [added_token(257 + n, f"<stop{n}>") for n in range(4)],
    }


def head_size(config):
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def random_weights(config):
    """Every value is exact in bfloat16, so all storage types hold the same model."""
    random = np.random.default_rng(0)
    width, hidden, size = config["hidden_size"], config["intermediate_size"], head_size(config)
    queries, keys = config["num_attention_heads"] * size, config["num_key_value_heads"] * size
    qkv_bias = config.get("attention_bias") or config["architectures"] == QWEN2["architectures"]
    weights = {}

    def linear(name, rows, columns, bias=False):
        weights[f"{name}.weight"] = random.normal(0, columns**-0.5, (rows, columns))
        if bias:
            weights[f"{name}.bias"] = random.normal(0, 0.5, rows)

    linear("model.embed_tokens", config["vocab_size"], width)
    if not config.get("tie_word_embeddings"):
        linear("lm_head", config["vocab_size"], width)
    weights["model.norm.weight"] = random.uniform(0.5, 1.5, width)
    for layer in (f"model.layers.{n}" for n in range(config["num_hidden_layers"])):
        for norm in ("input_layernorm", "post_attention_layernorm"):
            weights[f"{layer}.{norm}.weight"] = random.uniform(0.5, 1.5, width)
        for name, rows in (("q", queries), ("k", keys), ("v", keys)):
            linear(f"{layer}.self_attn.{name}_proj", rows, width, qkv_bias)
        linear(f"{layer}.self_attn.o_proj", width, queries, config.get("attention_bias"))
        for name, shape in (("gate", (hidden, width)), ("up", (hidden, width)), ("down", (width, hidden))):
            linear(f"{layer}.mlp.{name}_proj", *shape, config.get("mlp_bias"))
    return {
        name: (values.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
        for name, values in weights.items()
    }


def safetensors(weights, dtype="BF16"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        stored = {
            "BF16": lambda v: (v.view(np.uint32) >> 16).astype("<u2"),
            "F16": lambda v: v.astype("<f2"),
        }.get(dtype, np.asarray)(values).tobytes()
        span = [len(data), len(data) + len(stored)]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": span}
        data += stored
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


def repository(config=CONFIG, dtype="BF16", shards=1, replace=None):
    """The files of a checkpoint. `replace` gives files as bytes or JSON, and removes those that are None."""
    weights = random_weights(config)
    files = {"config.json": config, "tokenizer.json": byte_tokenizer()}
    if shards == 1:
        files["model.safetensors"] = safetensors(weights, dtype)
    else:
        places = {name: f"model-{n % shards}.safetensors" for n, name in enumerate(weights)}
        files["model.safetensors.index.json"] = {"weight_map": places}
        for shard in set(places.values()):
            files[shard] = safetensors({k: v for k, v in weights.items() if places[k] == shard}, dtype)
    return {
        name: content if isinstance(content, bytes) else json.dumps(content).encode()
        for name, content in (files | (replace or {})).items()
        if content is not None
    }


def rotary(config):
    """Each pair's frequency, and the factor on sines and cosines."""
    size = head_size(config)
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    base = rope.get("rope_theta", config["rope_theta"])
    plain = base ** (-np.arange(0, size, 2) / size)
    factor, original = rope.get("factor"), rope.get("original_max_position_embeddings")
    match rope.get("rope_type") or rope.get("type"):
        case "linear":
            return plain / factor, 1
        case "llama3":
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            smooth = np.clip((original / (math.tau / plain) - low) / (high - low), 0, 1)
            return (1 - smooth) * plain / factor + smooth * plain, 1
        case "yarn":
            low, high = (size * math.log(original / (n * math.tau), base) / 2 for n in (32, 1))
            low, high = max(math.floor(low), 0), math.ceil(high)
            ramp = np.clip((np.arange(size // 2) - low) / (high - low), 0, 1)
            return ramp * plain / factor + (1 - ramp) * plain, 0.1 * math.log(factor) + 1
    return plain, 1


def forward(config, tokens):
    """The logits at every position, in the conventions of transformers."""
    weights, size, length = random_weights(config), head_size(config), len(tokens)
    group = config["num_attention_heads"] // config["num_key_value_heads"]
    frequencies, amplitude = rotary(config)
    angles = np.outer(np.arange(length), np.tile(frequencies, 2))

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(name, x):
        return (
            x / np.sqrt((x**2).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]
        )

    def rotate(x):
        first, second = np.split(x, 2, axis=-1)
        return amplitude * (x * np.cos(angles) + np.concatenate([-second, first], -1) * np.sin(angles))

    def attend(name, x):
        q, k, v = (linear(f"{name}.{p}_proj", x).reshape(length, -1, size).swapaxes(0, 1) for p in "qkv")
        scores = np.tril(np.exp(rotate(q) @ rotate(k).repeat(group, 0).swapaxes(1, 2) / math.sqrt(size)))
        mixed = scores / scores.sum(-1, keepdims=True) @ v.repeat(group, 0)
        return linear(f"{name}.o_proj", mixed.swapaxes(0, 1).reshape(length, -1))

    def feed_forward(name, x):
        gate = linear(f"{name}.gate_proj", x)
        return linear(f"{name}.down_proj", gate / (1 + np.exp(-gate)) * linear(f"{name}.up_proj", x))

    x = weights["model.embed_tokens.weight"][tokens].astype(np.float64)
    for layer in (f"model.layers.{n}" for n in range(config["num_hidden_layers"])):
        x = x + attend(f"{layer}.self_attn", norm(f"{layer}.input_layernorm", x))
        x = x + feed_forward(f"{layer}.mlp", norm(f"{layer}.post_attention_layernorm", x))
    head = "model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head"
    return linear(head, norm("model.norm", x))
