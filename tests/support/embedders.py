"""Random-weight embedding models."""

import tempfile
from pathlib import Path

import gguf
import numpy as np

from reame.models.convert import Checkpoint
from tests.models.bert_checkpoints import repository
from tests.support.tiny_models import BLOCKS, CONTEXT, HIDDEN_WIDTH, VOCABULARY_SIZE, WIDTH, dense, write_gguf


def encoder(model):
    """It has no biases, so it runs on llama.cpp's graph."""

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


def write_bert(path, seed=0):
    """The checkpoint of `bert_checkpoints`, converted."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in repository(seed=seed).items():
            (file := Path(folder, name)).parent.mkdir(exist_ok=True)
            file.write_bytes(content)
        shards = {"model.safetensors": Path(folder, "model.safetensors")}
        Checkpoint(Path(folder)).write_gguf(shards, path, path.stem, lambda _: None)
    return path


def write_embedder(folder, kind):
    if kind == "bert":
        return write_bert(folder / "bert.gguf")
    architecture, build = {"encoder": ("bert", encoder), "decoder": ("llama", decoder)}[kind]
    return write_gguf(folder / f"{kind}.gguf", kind, architecture, build)
