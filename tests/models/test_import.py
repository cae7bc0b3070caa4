import errno
import os

import numpy as np
import pytest

from reame import _native
from reame.errors import ModelError
from reame.models import resolve
from reame.models.convert import checkpoint
from tests.models.checkpoints import (
    CONFIG,
    GEMMA3,
    GRANITE,
    GRANITE_MOE,
    QWEN2,
    QWEN3,
    QWEN3_MOE,
    forward,
    random_weights,
    repository,
    safetensors,
)
from tests.models.mock_hub import damage

REPOSITORY = "acme/Tiny"
TOKENS = np.random.default_rng(1).integers(256, size=24).tolist()
WEIGHTS = random_weights(CONFIG)
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}


def error_against_reference(path, config):
    backend = _native.LlamaBackend(_native.Model(str(path)), cells=256, threads=1)
    logits = [backend.run([(token, at, 0, True)])[0] for at, token in enumerate(TOKENS)]
    return np.abs(np.array(logits) - forward(config, TOKENS)).max()


def kept_files(home):
    return {path.name for path in home.rglob("*") if path.is_file()} - {".lock"}


@pytest.mark.parametrize(
    ("changes", "dtype", "shards"),
    [
        pytest.param({}, "BF16", 1, id="llama"),
        pytest.param({"tie_word_embeddings": True}, "F16", 1, id="tied"),
        pytest.param({"attention_bias": True, "mlp_bias": True}, "F32", 3, id="biases"),
        pytest.param({"head_dim": 64, "num_key_value_heads": 4}, "BF16", 1, id="wide-heads"),
        pytest.param({"rope_scaling": LLAMA3_ROPE}, "BF16", 1, id="llama3-rope"),
        pytest.param({"rope_scaling": {"type": "linear", "factor": 2}}, "BF16", 1, id="linear-rope"),
        pytest.param({"rope_parameters": {"rope_theta": 50}}, "BF16", 1, id="rope-parameters"),
        pytest.param(QWEN2, "BF16", 2, id="qwen2"),
        pytest.param(QWEN2 | {"rope_scaling": YARN, "tie_word_embeddings": True}, "BF16", 1, id="qwen2-yarn"),
        pytest.param(QWEN3, "BF16", 1, id="qwen3"),
        pytest.param(QWEN3_MOE, "BF16", 3, id="qwen3-moe"),
        pytest.param(GRANITE, "BF16", 1, id="granite"),
        pytest.param(GRANITE_MOE, "BF16", 1, id="granite-moe"),
        pytest.param(GEMMA3, "BF16", 1, id="gemma3"),
    ],
)
def test_an_import_computes_what_the_checkpoint_does(hub, monkeypatch, changes, dtype, shards):
    monkeypatch.setattr(checkpoint, "_SLICE_VALUES", 3000)  # Several slices a tensor, the last one short.
    hub.publish(REPOSITORY, repository(CONFIG | changes, dtype, shards))
    assert error_against_reference(resolve(REPOSITORY, quant="F16").path, CONFIG | changes) < 0.03


@pytest.mark.parametrize(
    ("text", "vision"), [("language_model.model.", ""), ("model.language_model.", "model.")]
)
def test_of_a_multimodal_gemma_the_text_is_imported(hub, text, vision):
    config = CONFIG | GEMMA3
    weights = {name.replace("model.", text, 1): values for name, values in random_weights(config).items()}
    weights |= {
        f"{vision}{part}.weight": np.ones(4, np.float32) for part in ("vision_tower", "multi_modal_projector")
    }
    older = (
        "architectures",
        "eos_token_id",
        "sliding_window_pattern",
        "rope_theta",
        "rope_scaling",
        "rope_local_base_freq",
    )
    inner = {key: value for key, value in config.items() if key not in older} | {
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_parameters": {
            "full_attention": config["rope_scaling"] | {"rope_theta": config["rope_theta"]},
            "sliding_attention": {"rope_type": "default", "rope_theta": config["rope_local_base_freq"]},
        },
    }
    outer = {"architectures": ["Gemma3ForConditionalGeneration"], "eos_token_id": [257], "text_config": inner}
    hub.publish(
        REPOSITORY, repository(replace={"config.json": outer, "model.safetensors": safetensors(weights)})
    )

    assert error_against_reference(resolve(REPOSITORY, quant="F16").path, config) < 0.03


def test_a_small_model_is_quantised_once_and_only_the_result_is_kept(hub, reame_home):
    hub.publish(REPOSITORY, repository())
    model = resolve(REPOSITORY)
    assert kept_files(reame_home) == {"Tiny-Q8_0.gguf", ".pulled.json"}
    assert model.path.stat().st_size < 1.2 * sum(values.size for values in WEIGHTS.values())
    assert error_against_reference(model.path, CONFIG) < 0.3
    hub.requests = 0
    assert resolve(REPOSITORY) == model
    assert hub.requests == 0


def test_a_damaged_settings_file_is_fetched_again(hub):
    hub.publish(REPOSITORY, repository())
    hub.faults = [damage]
    resolve(REPOSITORY, quant="F16")
    assert hub.transfers[:2] == [("config.json", 0)] * 2


def test_a_full_disk_is_explained_and_the_download_is_not_lost(hub, reame_home, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    hub.publish(REPOSITORY, repository())
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "_align", no_space)
        with pytest.raises(ModelError, match="disk is full"):
            resolve(REPOSITORY)
    assert len(kept_files(reame_home)) == 1
    assert error_against_reference(resolve(REPOSITORY, quant="F16").path, CONFIG) < 0.03
    assert hub.transfers.count(("model.safetensors", 0)) == 1


def test_a_failure_to_quantise_is_one_line_and_leaves_only_the_download(hub, reame_home, monkeypatch):
    monkeypatch.setattr(checkpoint.Checkpoint, "write_gguf", lambda _, shards, target, *rest: target.touch())
    hub.publish(REPOSITORY, repository())
    with pytest.raises(ModelError, match=f"^cannot quantise {REPOSITORY} to Q8_0: [^\n]+$"):
        resolve(REPOSITORY)
    assert len(kept_files(reame_home)) == 1


def test_an_unknown_quantisation_is_refused_before_any_download(hub):
    hub.publish(REPOSITORY, repository())
    with pytest.raises(ModelError, match=r"not available as Q9; choose from F16, .*Q4_K_M"):
        resolve(REPOSITORY, quant="Q9")
    assert not hub.transfers


def configured(**changes):
    return {"config.json": CONFIG | changes}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (configured(architectures=["GPT2LMHeadModel"]), "architecture is GPT2LMHeadModel"),
        (configured(architectures=["T5Model"]) | {"tokenizer.json": None}, "architecture is T5Model"),
        (configured(rope_scaling={"type": "dynamic", "factor": 2}), "dynamic rope scaling"),
        (configured(rope_scaling=YARN | {"beta_fast": 16}), "beta_fast"),
        (configured(rope_scaling=LLAMA3_ROPE, **QWEN2), "llama3 rope scaling"),
        (configured(partial_rotary_factor=0.5), "partial"),
        (configured(quantization_config={"bits": 4}), "already quantised"),
        (configured(hidden_act="gelu"), "gelu"),
        (configured(use_sliding_window=True, **QWEN2), "sliding-window"),
        (configured(attention_bias=True, **QWEN3), "attention_bias is true"),
        (configured(**QWEN3_MOE | {"norm_topk_prob": False}), "norm_topk_prob is false"),
        (configured(mlp_only_layers=[0], **QWEN3_MOE), "mlp_only_layers"),
        (configured(**GRANITE_MOE | {"num_experts_per_tok": 5}), "5 experts, but there are 4"),
        (configured(attn_logit_softcapping=50.0, **GEMMA3), "attn_logit_softcapping"),
        (configured(use_bidirectional_attention=True, **GEMMA3), "use_bidirectional_attention"),
        (configured(layer_types=["full_attention"], **GEMMA3), "1 entries for 2 layers"),
        (configured(num_key_value_heads=3), "3 KV heads"),
        (configured(hidden_size="wide"), "hidden_size is 'wide'"),
        (configured(vocab_size=100), "257 tokens"),
        (configured(eos_token_id=None), "no end-of-sequence"),
        (configured(eos_token_id=[257, 258, 259, 260]), "4 end-of-sequence"),
        ({"config.json": {"architectures": ["LlamaForCausalLM"]}}, "config.json lacks 'hidden_size'"),
        ({"config.json": b"{"}, "config.json is not valid JSON"),
        ({"config.json": None}, "config.json"),
        ({"tokenizer.json": None}, "tokenizer.json"),
        ({"tokenizer.json": {"model": {"type": "Unigram"}}}, "Unigram"),
        ({"model.safetensors.index.json": {"weight_map": {"a": "../outside"}}}, "lacks the file"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, reame_home, files, message):
    hub.publish(REPOSITORY, repository(replace=files))
    with pytest.raises(ModelError, match=message):
        resolve(REPOSITORY)
    assert ("model.safetensors", 0) not in hub.transfers
    assert not kept_files(reame_home)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (safetensors(WEIGHTS)[:-1], "model.safetensors is not a whole"),
        (b"version https://git-lfs", "model.safetensors is not a whole"),
        (safetensors(WEIGHTS, "I32"), "is I32"),
        (
            safetensors({k: v for k, v in WEIGHTS.items() if k != "lm_head.weight"}),
            "lm_head.weight is missing",
        ),
        (safetensors(WEIGHTS | {"model.extra": WEIGHTS["model.norm.weight"]}), "model.extra has no place"),
        (safetensors(WEIGHTS | {"lm_head.weight": WEIGHTS["lm_head.weight"][1:]}), "has shape"),
        (safetensors(WEIGHTS | {"lm_head.weight": WEIGHTS["lm_head.weight"] * 1e9}), "float16 cannot hold"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faulty_weights_are_explained_and_removed(hub, reame_home, content, message):
    hub.publish(REPOSITORY, repository(replace={"model.safetensors": content}))
    with pytest.raises(ModelError, match=f"cannot import {REPOSITORY}: .*{message}"):
        resolve(REPOSITORY)
    assert not kept_files(reame_home)
