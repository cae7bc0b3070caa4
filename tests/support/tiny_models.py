"""Random-weight GGUF models, one for each way in which llama.cpp keeps a sequence's history."""

from contextlib import closing

import gguf
import numpy as np

CONTEXT = 1024
WINDOW = 32
WIDTH, HEADS, KV_HEADS, HEAD_SIZE, HIDDEN_WIDTH = 128, 4, 2, 32, 256
LAYERS = 4

# Token n below 256 is the byte n. llama.cpp wants at least one merge, so a pair of NUL bytes has a token.
BOS, EOS, IM_START, IM_END = 257, 258, 259, 260
CONTROL_TOKENS = ["<|begin_of_text|>", "<|endoftext|>", "<|im_start|>", "<|im_end|>"]
VOCABULARY_SIZE = 261
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


class Builder:
    def __init__(self, writer, seed):
        self.writer = writer
        self.random = np.random.default_rng(seed)

    def tensor(self, name, values):
        self.writer.add_tensor(name, np.asarray(values, np.float32))

    def matrix(self, name, *shape, gain=1.0):
        """With a gain of 1, outputs are as large as inputs."""
        self.tensor(f"{name}.weight", self.random.normal(0, gain / np.sqrt(shape[-1]), shape))

    def norm(self, name, size=WIDTH):
        self.tensor(f"{name}.weight", self.random.uniform(0.9, 1.1, size))

    def ends(self, final_norm="output_norm", embedding_gain=4):
        self.matrix("token_embd", VOCABULARY_SIZE, WIDTH, gain=embedding_gain)
        self.norm(final_norm)
        head = self.random.normal(0, 3 / np.sqrt(WIDTH), (VOCABULARY_SIZE, WIDTH))
        head[BOS:] = 0  # Never the likeliest, so a greedy generation runs for as long as a test asks.
        self.tensor("output.weight", head)

    def attention(self, block, *, normed=False, gated=False):
        self.norm(f"{block}.attn_norm")
        self.matrix(f"{block}.attn_q", HEADS * HEAD_SIZE * (2 if gated else 1), WIDTH)
        self.matrix(f"{block}.attn_k", KV_HEADS * HEAD_SIZE, WIDTH)
        self.matrix(f"{block}.attn_v", KV_HEADS * HEAD_SIZE, WIDTH)
        # Averaging over the history shrinks the values; the gain lets them outweigh the current token.
        self.matrix(f"{block}.attn_output", WIDTH, HEADS * HEAD_SIZE, gain=4)
        if normed:
            self.norm(f"{block}.attn_q_norm", HEAD_SIZE)
            self.norm(f"{block}.attn_k_norm", HEAD_SIZE)

    def feed_forward(self, block, *, norm="ffn_norm", experts=0):
        suffix, stack = ("_exps", [experts]) if experts else ("", [])
        self.norm(f"{block}.{norm}")
        self.matrix(f"{block}.ffn_gate{suffix}", *stack, HIDDEN_WIDTH, WIDTH)
        self.matrix(f"{block}.ffn_up{suffix}", *stack, HIDDEN_WIDTH, WIDTH)
        self.matrix(f"{block}.ffn_down{suffix}", *stack, WIDTH, HIDDEN_WIDTH)
        if experts:
            self.matrix(f"{block}.ffn_gate_inp", experts, WIDTH)


BLOCKS = [f"blk.{layer}" for layer in range(LAYERS)]


def dense(model, experts=0):
    model.writer.add_head_count_kv(KV_HEADS)
    model.ends()
    for block in BLOCKS:
        model.attention(block)
        model.feed_forward(block, experts=experts)


def mixture_of_experts(model):
    model.writer.add_expert_count(4)
    model.writer.add_expert_used_count(2)
    dense(model, experts=4)


def sliding_window(model):
    model.writer.add_head_count_kv(KV_HEADS)
    model.writer.add_sliding_window(WINDOW)
    model.writer.add_sliding_window_pattern(2)  # Every second layer sees the whole history.
    model.ends()
    for block in BLOCKS:
        model.attention(block, normed=True)
        model.norm(f"{block}.post_attention_norm")
        model.feed_forward(block)
        model.norm(f"{block}.post_ffw_norm")


def delta_net_hybrid(model, embedding_gain=4):
    kernel, key_heads = 4, 2
    mixed_width = (2 * key_heads + HEADS) * HEAD_SIZE
    model.writer.add_head_count_kv(KV_HEADS)
    model.writer.add_rope_dimension_sections([6, 5, 5, 0])
    model.writer.add_full_attention_interval(2)
    model.writer.add_ssm_conv_kernel(kernel)
    model.writer.add_ssm_inner_size(HEADS * HEAD_SIZE)
    model.writer.add_ssm_state_size(HEAD_SIZE)
    model.writer.add_ssm_time_step_rank(HEADS)
    model.writer.add_ssm_group_count(key_heads)
    model.ends(embedding_gain=embedding_gain)
    for block in BLOCKS[::2]:
        model.norm(f"{block}.attn_norm")
        model.matrix(f"{block}.attn_qkv", mixed_width, WIDTH)
        model.matrix(f"{block}.attn_gate", HEADS * HEAD_SIZE, WIDTH)
        model.matrix(f"{block}.ssm_conv1d", mixed_width, kernel)
        model.tensor(f"{block}.ssm_dt.bias", np.zeros(HEADS))
        model.tensor(f"{block}.ssm_a", -np.geomspace(0.001, 0.1, HEADS))  # Slow decay: a long memory.
        model.matrix(f"{block}.ssm_alpha", HEADS, WIDTH)
        model.matrix(f"{block}.ssm_beta", HEADS, WIDTH)
        model.norm(f"{block}.ssm_norm", HEAD_SIZE)
        model.matrix(f"{block}.ssm_out", WIDTH, HEADS * HEAD_SIZE)
    for block in BLOCKS[1::2]:
        model.attention(block, normed=True, gated=True)
    for block in BLOCKS:
        model.feed_forward(block, norm="post_attention_norm")


def convolution_hybrid(model):
    kernel = 3
    model.writer.add_head_count_kv([0, KV_HEADS] * (LAYERS // 2))  # No KV heads marks a recurrent layer.
    model.writer.add_shortconv_l_cache(kernel)
    model.ends(final_norm="token_embd_norm")
    for block in BLOCKS[::2]:
        model.norm(f"{block}.attn_norm")
        model.matrix(f"{block}.shortconv.conv", WIDTH, kernel)
        model.matrix(f"{block}.shortconv.in_proj", 3 * WIDTH, WIDTH)
        model.matrix(f"{block}.shortconv.out_proj", WIDTH, WIDTH)
    for block in BLOCKS[1::2]:
        model.attention(block, normed=True)
    for block in BLOCKS:
        model.feed_forward(block)


FAMILIES = {
    "llama": ("llama", dense),
    "moe": ("llama", mixture_of_experts),
    "gemma": ("gemma3", sliding_window),
    "qwen35": ("qwen35", delta_net_hybrid),
    "lfm2": ("lfm2", convolution_hybrid),
}


def byte_alphabet():
    """The character by which byte-level BPE spells each byte."""
    stand_ins = iter(range(256, 512))
    visible = [chr(byte).isprintable() and byte != ord(" ") for byte in range(256)]
    return [chr(byte if visible[byte] else next(stand_ins)) for byte in range(256)]


def add_tokenizer(writer):
    alphabet = byte_alphabet()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*alphabet, alphabet[0] * 2, *CONTROL_TOKENS])
    writer.add_token_types([gguf.TokenType.NORMAL] * BOS + [gguf.TokenType.CONTROL] * len(CONTROL_TOKENS))
    writer.add_token_merges([f"{alphabet[0]} {alphabet[0]}"])
    writer.add_bos_token_id(BOS)
    writer.add_eos_token_id(EOS)
    writer.add_eot_token_id(IM_END)
    writer.add_add_bos_token(True)
    writer.add_chat_template(CHAT_TEMPLATE)


def write_tiny_model(path, family, seed=0):
    return write_gguf(path, family, *FAMILIES[family], seed=seed)


def write_gguf(path, name, architecture, build, *, seed=0, layers=LAYERS, width=WIDTH):
    with closing(gguf.GGUFWriter(path, architecture)) as writer:
        writer.add_name(f"tiny-{name}")
        writer.add_context_length(CONTEXT)
        writer.add_block_count(layers)
        writer.add_embedding_length(width)
        writer.add_feed_forward_length(HIDDEN_WIDTH)
        writer.add_head_count(HEADS)
        writer.add_key_length(HEAD_SIZE)
        writer.add_value_length(HEAD_SIZE)
        writer.add_rope_dimension_count(HEAD_SIZE)
        writer.add_layer_norm_rms_eps(1e-5)
        add_tokenizer(writer)
        build(Builder(writer, seed))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path
