"""Random-weight GGUFs with MTP heads: Qwen3.5 with its own, and Gemma 4 with a drafter.

In each, a token's embedding outweighs what the layers add, and the head passes that embedding on. So a
head is right some of the time, though its guess depends on the history too.
"""

import functools

import numpy as np

from tests.support.tiny_models import (
    BLOCKS,
    BOS,
    HEAD_SIZE,
    HEADS,
    HIDDEN_WIDTH,
    KV_HEADS,
    LAYERS,
    VOCABULARY_SIZE,
    WIDTH,
    WINDOW,
    delta_net_hybrid,
    write_gguf,
)

EMBEDDING_SIZE = 8
DRAFTER_WIDTH = 2 * WIDTH
# Gemma and its drafter are separate files, which must agree on what a hidden row means.
GEMMA_OUTPUT = np.random.default_rng(1).normal(0, 3 / np.sqrt(WIDTH), (VOCABULARY_SIZE, WIDTH))
GEMMA_OUTPUT[BOS:] = 0


def passing_on(model, rows, gain):
    """A matrix from an embedding and a hidden row, which keeps the first and mixes in the second."""
    kept = np.eye(rows, WIDTH) * gain
    return np.hstack([kept, model.random.normal(0, 2 / np.sqrt(WIDTH), (rows, WIDTH))])


def use_experts(model):
    """Makes each feed-forward block a mixture of experts, with a shared one beside them."""
    model.writer.add_expert_count(4)
    model.writer.add_expert_used_count(2)
    model.writer.add_expert_feed_forward_length(HIDDEN_WIDTH)
    plain = model.feed_forward

    def feed_forward(block, *, norm):
        plain(block, norm=norm, experts=4)
        model.matrix(f"{block}.ffn_gate_inp_shexp", WIDTH)
        model.matrix(f"{block}.ffn_gate_shexp", HIDDEN_WIDTH, WIDTH)
        model.matrix(f"{block}.ffn_up_shexp", HIDDEN_WIDTH, WIDTH)
        model.matrix(f"{block}.ffn_down_shexp", WIDTH, HIDDEN_WIDTH)

    model.feed_forward = feed_forward


def qwen(model, *, experts=False, trunk=True, head=True, without=None, broken=False):
    model.writer.add_nextn_predict_layers(1)
    if experts:
        use_experts(model)
    add = model.tensor

    def add_wanted(name, values):
        in_head, in_blocks = name.startswith(f"blk.{LAYERS}."), name.startswith("blk.")
        if (head if in_head else trunk or not in_blocks) and not (without and without in name):
            add(name, values * np.nan if broken and in_head else values)

    model.tensor = add_wanted
    delta_net_hybrid(model, embedding_gain=EMBEDDING_SIZE * np.sqrt(WIDTH))
    block = f"blk.{LAYERS}"
    model.attention(block, normed=True, gated=True)
    model.feed_forward(block, norm="post_attention_norm")
    model.tensor(f"{block}.nextn.eh_proj.weight", passing_on(model, WIDTH, EMBEDDING_SIZE))
    for norm in ("enorm", "hnorm", "shared_head_norm"):
        model.norm(f"{block}.nextn.{norm}")


def gemma_layers(model, blocks, width, kv_heads):
    """What Gemma 4 and its drafter have in common: all but keys and values."""
    model.writer.add_head_count_kv(kv_heads)
    model.writer.add_sliding_window(WINDOW)
    model.writer.add_sliding_window_pattern([True, False] * (len(blocks) // 2))
    model.writer.add_key_length_swa(HEAD_SIZE)
    model.writer.add_value_length_swa(HEAD_SIZE)
    model.tensor("rope_freqs.weight", np.ones(HEAD_SIZE // 2))
    model.norm("output_norm", width)
    for block in blocks:
        for norm in ("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm"):
            model.norm(f"{block}.{norm}", width)
        model.matrix(f"{block}.attn_q", HEADS * HEAD_SIZE, width)
        model.tensor(f"{block}.attn_q_norm.weight", np.full(HEAD_SIZE, 1 / np.sqrt(HEAD_SIZE)))
        model.matrix(f"{block}.attn_output", width, HEADS * HEAD_SIZE)
        model.matrix(f"{block}.ffn_gate", HIDDEN_WIDTH, width)
        model.matrix(f"{block}.ffn_up", HIDDEN_WIDTH, width)
        model.matrix(f"{block}.ffn_down", width, HIDDEN_WIDTH)
        model.tensor(f"{block}.layer_output_scale.weight", [1])


def gemma(model):
    model.writer.add_embedding_length_per_layer_input(0)
    model.writer.add_shared_kv_layers(2)  # As in E2B, the upper layers read the KV of lower ones.
    model.matrix("token_embd", VOCABULARY_SIZE, WIDTH, gain=EMBEDDING_SIZE)
    model.tensor("output.weight", GEMMA_OUTPUT)
    gemma_layers(model, BLOCKS, WIDTH, KV_HEADS)
    for block in BLOCKS[:2]:
        model.matrix(f"{block}.attn_k", KV_HEADS * HEAD_SIZE, WIDTH)
        model.matrix(f"{block}.attn_v", KV_HEADS * HEAD_SIZE, WIDTH)
        model.norm(f"{block}.attn_k_norm", HEAD_SIZE)


def drafter(model, *, target_width=WIDTH, kv_heads=KV_HEADS):
    model.writer.add_nextn_predict_layers(2)
    model.writer.add_embedding_length_out(target_width)
    model.tensor("token_embd.weight", np.hstack([GEMMA_OUTPUT, np.zeros_like(GEMMA_OUTPUT)]))
    model.tensor("nextn.pre_projection.weight", passing_on(model, DRAFTER_WIDTH, 1)[:, : 2 * target_width])
    model.matrix("nextn.post_projection", target_width, DRAFTER_WIDTH)
    gemma_layers(model, BLOCKS[:2], DRAFTER_WIDTH, kv_heads)


def write_qwen(path, **options):
    architecture = "qwen35moe" if options.get("experts") else "qwen35"
    return write_gguf(path, "qwen35-mtp", architecture, functools.partial(qwen, **options), layers=LAYERS + 1)


def write_gemma(path):
    return write_gguf(path, "gemma4", "gemma4", gemma)


def write_drafter(path, **options):
    build = functools.partial(drafter, **options)
    return write_gguf(path, "drafter", "gemma4-assistant", build, seed=2, layers=2, width=DRAFTER_WIDTH)
