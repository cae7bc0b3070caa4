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
QWEN3 = {"architectures": ["Qwen3ForCausalLM"], "head_dim": 64}
QWEN3_MOE = QWEN3 | {
    "architectures": ["Qwen3MoeForCausalLM"],
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 96,
    "norm_topk_prob": True,
}
GRANITE = {
    "architectures": ["GraniteForCausalLM"],
    "embedding_multiplier": 12.0,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.7,
    "logits_scaling": 0.5,
}
GRANITE_MOE = GRANITE | {
    "architectures": ["GraniteMoeForCausalLM"],
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
}
GEMMA3 = {
    "architectures": ["Gemma3ForCausalLM"],
    "head_dim": 64,
    "query_pre_attn_scalar": 32,
    "sliding_window": 8,
    "sliding_window_pattern": 2,
    "rope_local_base_freq": 20.0,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    "tie_word_embeddings": True,
}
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


def is_a(config, family):
    return config["architectures"][0].startswith(family)


def random_weights(config):
    """Every value is exact in bfloat16, so all storage types hold the same model."""
    random = np.random.default_rng(0)
    width, hidden, size = config["hidden_size"], config["intermediate_size"], head_size(config)
    queries, keys = config["num_attention_heads"] * size, config["num_key_value_heads"] * size
    qkv_bias = config.get("attention_bias") or is_a(config, "Qwen2")
    weights = {}

    def linear(name, rows, columns, bias=False):
        weights[f"{name}.weight"] = random.normal(0, columns**-0.5, (rows, columns))
        if bias:
            weights[f"{name}.bias"] = random.normal(0, 0.5, rows)

    def norm(name, size=width):
        weights[f"{name}.weight"] = random.uniform(0.5, 1.5, size) - is_a(config, "Gemma3")

    def feed_forward(name, hidden):
        for part, shape in (("gate", (hidden, width)), ("up", (hidden, width)), ("down", (width, hidden))):
            linear(f"{name}.{part}_proj", *shape, config.get("mlp_bias"))

    linear("model.embed_tokens", config["vocab_size"], width)
    if not config.get("tie_word_embeddings"):
        linear("lm_head", config["vocab_size"], width)
    norm("model.norm")
    for layer in (f"model.layers.{n}" for n in range(config["num_hidden_layers"])):
        for name in (
            "input",
            "post_attention",
            *["pre_feedforward", "post_feedforward"] * is_a(config, "Gemma3"),
        ):
            norm(f"{layer}.{name}_layernorm")
        for name in "qk" * is_a(config, ("Qwen3", "Gemma3")):
            norm(f"{layer}.self_attn.{name}_norm", size)
        for name, rows in (("q", queries), ("k", keys), ("v", keys)):
            linear(f"{layer}.self_attn.{name}_proj", rows, width, qkv_bias)
        linear(f"{layer}.self_attn.o_proj", width, queries, config.get("attention_bias"))
        if experts := config.get("num_local_experts"):
            moe = f"{layer}.block_sparse_moe"
            linear(f"{moe}.router.layer", experts, width)
            weights[f"{moe}.input_linear.weight"] = random.normal(
                0, width**-0.5, (experts, 2 * hidden, width)
            )
            weights[f"{moe}.output_linear.weight"] = random.normal(0, hidden**-0.5, (experts, width, hidden))
        elif experts := config.get("num_experts"):
            linear(f"{layer}.mlp.gate", experts, width)
            for expert in range(experts):
                feed_forward(f"{layer}.mlp.experts.{expert}", config["moe_intermediate_size"])
        else:
            feed_forward(f"{layer}.mlp", hidden)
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
    gemma = is_a(config, "Gemma3")
    scale = config.get("attention_multiplier") or config.get("query_pre_attn_scalar", size) ** -0.5

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(name, x):
        if (factors := weights.get(f"{name}.weight")) is None:
            return x
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + config["rms_norm_eps"]) * (factors + gemma)

    def rotate(x, window):
        local = {"rope_theta": config.get("rope_local_base_freq"), "rope_scaling": None}
        frequencies, amplitude = rotary(config | local if window else config)
        angles = np.outer(np.arange(length), np.tile(frequencies, 2))
        first, second = np.split(x, 2, axis=-1)
        return amplitude * (x * np.cos(angles) + np.concatenate([-second, first], -1) * np.sin(angles))

    def attend(name, x, window):
        q, k, v = (linear(f"{name}.{p}_proj", x).reshape(length, -1, size).swapaxes(0, 1) for p in "qkv")
        q, k = rotate(norm(f"{name}.q_norm", q), window), rotate(norm(f"{name}.k_norm", k), window)
        scores = np.triu(
            np.tril(np.exp(q @ k.repeat(group, 0).swapaxes(1, 2) * scale)), 1 - (window or length)
        )
        mixed = scores / scores.sum(-1, keepdims=True) @ v.repeat(group, 0)
        return linear(f"{name}.o_proj", mixed.swapaxes(0, 1).reshape(length, -1))

    def activate(x):
        gelu = x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return gelu if gemma else x / (1 + np.exp(-x))

    def dense(name, x):
        return linear(
            f"{name}.down_proj", activate(linear(f"{name}.gate_proj", x)) * linear(f"{name}.up_proj", x)
        )

    def mix(router, x, outputs):
        shares = np.exp(linear(router, x))
        shares *= shares >= np.sort(shares)[:, -config["num_experts_per_tok"], None]
        return np.einsum("te,etw->tw", shares / shares.sum(-1, keepdims=True), np.array(outputs))

    def feed_forward(layer, x):
        if "num_local_experts" in config:
            moe = f"{layer}.block_sparse_moe"
            gate, up = np.split(x @ weights[f"{moe}.input_linear.weight"].swapaxes(1, 2), 2, axis=-1)
            outputs = (activate(gate) * up) @ weights[f"{moe}.output_linear.weight"].swapaxes(1, 2)
            return mix(f"{moe}.router.layer", x, outputs)
        if experts := config.get("num_experts"):
            return mix(f"{layer}.mlp.gate", x, [dense(f"{layer}.mlp.experts.{n}", x) for n in range(experts)])
        return dense(f"{layer}.mlp", x)

    x = weights["model.embed_tokens.weight"][tokens].astype(np.float64)
    x *= math.sqrt(config["hidden_size"]) if gemma else config.get("embedding_multiplier", 1)
    gain = config.get("residual_multiplier", 1)
    for number in range(config["num_hidden_layers"]):
        layer = f"model.layers.{number}"
        window = config["sliding_window"] if gemma and (number + 1) % config["sliding_window_pattern"] else 0
        attended = attend(f"{layer}.self_attn", norm(f"{layer}.input_layernorm", x), window)
        if gemma:
            x = x + norm(f"{layer}.post_attention_layernorm", attended)
            fed = feed_forward(layer, norm(f"{layer}.pre_feedforward_layernorm", x))
            x = x + norm(f"{layer}.post_feedforward_layernorm", fed)
        else:
            x = x + gain * attended
            x = x + gain * feed_forward(layer, norm(f"{layer}.post_attention_layernorm", x))
    head = "model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head"
    return linear(head, norm("model.norm", x)) / config.get("logits_scaling", 1)
