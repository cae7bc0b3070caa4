import logging
import random

import gguf
import numpy as np
import pytest

from reame import Engine, _native
from reame.cli import app
from reame.host.ram import GIB, MIB, Ram
from tests.support.tiny_models import (
    BLOCKS,
    FAMILIES,
    HEAD_SIZE,
    HIDDEN_WIDTH,
    KV_HEADS,
    WIDTH,
    dense,
    write_gguf,
)

PROMPT = list(random.Random(0).randbytes(200))
SHORT = 512
GREEDY = {"max_tokens": 4, "temperature": 0, "logprobs": 0}


@pytest.fixture(scope="module")
def phi(tmp_path_factory):
    """Its LongRoPE has other factors for contexts beyond SHORT."""

    def build(model):
        model.writer.add_head_count_kv(KV_HEADS)
        model.writer.add_rope_scaling_orig_ctx_len(SHORT)
        model.tensor("rope_factors_short.weight", np.ones(HEAD_SIZE // 2))
        model.tensor("rope_factors_long.weight", np.linspace(2, 30, HEAD_SIZE // 2))
        model.ends()
        for block in BLOCKS:
            model.attention(block)
            model.norm(f"{block}.ffn_norm")
            model.matrix(f"{block}.ffn_up", 2 * HIDDEN_WIDTH, WIDTH)
            model.matrix(f"{block}.ffn_down", WIDTH, HIDDEN_WIDTH)

    return write_gguf(tmp_path_factory.mktemp("phi") / "phi.gguf", "phi", "phi3", build)


def answer(path, **settings):
    with Engine(path, threads=1, **settings) as engine:
        return engine.complete(PROMPT, **GREEDY).logprobs, engine.fingerprint


@pytest.mark.parametrize("replay", [False, True])
def test_what_longrope_cached_under_other_factors_is_not_used(phi, replay):
    cold = {context: answer(phi, context_length=context, cache_mb=0) for context in (256, 1024)}
    assert cold[256][0] != cold[1024][0]

    for context in (256, 1024, 256):
        assert answer(phi, context_length=context, replay=replay) == cold[context]


def test_a_saved_session_is_computed_again_under_other_factors(phi):
    with Engine(phi, threads=1, context_length=256) as engine:
        session = engine.sessions.create()
        said = engine.complete(PROMPT, session=session.id, max_tokens=1, temperature=0).tokens
        engine.sessions.save(session.id)
    with Engine(phi, threads=1, context_length=1024) as engine:
        later = engine.complete([65], session=session.id, **GREEDY).logprobs
    with Engine(phi, threads=1, context_length=1024, cache_mb=0) as engine:
        assert later == engine.complete([*PROMPT, *said, 65], **GREEDY).logprobs


def test_longrope_follows_the_context_that_was_set_and_never_free_memory(phi, monkeypatch):
    short, long = (answer(phi, context_length=context, cache_mb=0) for context in (256, 1024))
    assert answer(phi, context_length=SHORT, cache_mb=0) == short

    monkeypatch.setattr(Ram, "find", lambda: Ram(total=GIB, free=170 * MIB))
    with Engine(phi, threads=1, cache_mb=0) as engine:
        assert engine.context_length == SHORT
    assert answer(phi, cache_mb=0) == long


def test_without_longrope_every_context_shares_the_cache(tiny_model):
    assert answer(tiny_model("llama"), context_length=256) == answer(tiny_model("llama"), context_length=1024)


def test_a_switch_of_llama_cpp_s_is_part_of_the_numerics(tiny_model, monkeypatch):
    _, usual = answer(tiny_model("llama"))
    monkeypatch.setenv("LLAMA_ATTN_ROT_DISABLE", "1")

    assert answer(tiny_model("llama"))[1] != usual


@pytest.mark.parametrize("family", FAMILIES)
def test_no_weights_of_the_usual_families_are_left_to_ggml(tiny_model, family):
    assert _native.Footprint(str(tiny_model(family))).declined == {}


def test_tied_embeddings_count_once(smollm2):
    footprint = _native.Footprint(str(smollm2))
    matrices = [tensor for tensor in gguf.GGUFReader(smollm2).tensors if len(tensor.shape) == 2]

    assert (footprint.declined, footprint.matrix_bytes) == ({}, sum(int(each.n_bytes) for each in matrices))


def test_the_start_and_doctor_name_the_share_that_is_left_to_ggml(tmp_path, caplog, capsys):
    def build(model):
        plain = model.tensor

        def tensor(name, values):
            if "ffn_down" not in name:
                return plain(name, values)
            kind = gguf.GGMLQuantizationType.TQ1_0
            return model.writer.add_tensor(name, gguf.quantize(np.float32(values), kind), raw_dtype=kind)

        model.tensor = tensor
        dense(model)

    path = write_gguf(tmp_path / "odd.gguf", "odd", "llama", build)
    said = "1% of the weights (matrices in TQ1_0), so the same request may not always give the same answer"

    answer(path)
    app(["doctor", str(path)], standalone_mode=False)

    assert said in caplog.text
    assert said.lower() in " ".join(capsys.readouterr().out.lower().split())


@pytest.mark.parametrize(
    ("settings", "level", "why"),
    [
        ({"use_mmap": True}, logging.WARNING, "--mmap"),
        ({"kernels": "stock"}, logging.INFO, "--kernels stock"),
    ],
)
def test_a_setting_that_leaves_all_to_ggml_is_named(tiny_model, caplog, settings, level, why):
    caplog.set_level(logging.INFO, "reame")
    answer(tiny_model("llama"), **settings)

    assert [each.levelno for each in caplog.records if f"all of the weights ({why})" in each.message] == [
        level
    ]
