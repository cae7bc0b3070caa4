"""Random-weight embedding models."""

import gguf
import numpy as np

from tests.support.tiny_models import BLOCKS, CONTEXT, HIDDEN_WIDTH, VOCABULARY_SIZE, WIDTH, dense, write_gguf


def encoder(model):
    def norm(name):
        model.norm(name)
        model.tensor(f"{name}.bias", np.zeros(WIDTH))

    model.writer.add_pooling_type(gguf.PoolingType.MEAN)
    model.writer.add_causal_attention(False)
    model.writer.add_layer_norm_eps(1e-5)
    model.writer.add_token_type_count(2)
    model.matrix("token_embd", VOCABULARY_SIZE, WIDTH)
    model.matrix("position_embd", CONTEXT, WIDTH)
    norm("token_embd_norm")
    for block in BLOCKS:
        for name in ("attn_q", "attn_k", "attn_v", "attn_output"):
            model.matrix(f"{block}.{name}", WIDTH, WIDTH)
        model.matrix(f"{block}.ffn_up", HIDDEN_WIDTH, WIDTH)
        model.matrix(f"{block}.ffn_down", WIDTH, HIDDEN_WIDTH)
        norm(f"{block}.attn_output_norm")
        norm(f"{block}.layer_output_norm")


def decoder(model):
    model.writer.add_pooling_type(gguf.PoolingType.LAST)
    dense(model)


def write_embedder(folder, kind):
    architecture, build = {"encoder": ("bert", encoder), "decoder": ("llama", decoder)}[kind]
    return write_gguf(folder / f"{kind}.gguf", kind, architecture, build)
