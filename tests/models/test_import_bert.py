import numpy as np
import pytest
from tokenizers import Tokenizer

import reame
from reame.errors import ModelError
from reame.models import resolve
from tests.models.bert_checkpoints import (
    CONFIG,
    MODULES,
    forward,
    random_weights,
    repository,
    unigram,
    word_piece,
)

REPOSITORY = "acme/Encoder"
TEXTS = ["Hello, the café!", "a", "the card 12 carding, " * 5]
POOLING = "1_Pooling/config.json"


def reference_tokens(files, text):
    tokenizer = Tokenizer.from_str(files["tokenizer.json"].decode()).compile()
    return tokenizer.encode(text, encode_special_tokens=True).ids


def mean(states):
    return states.mean(0)


@pytest.mark.parametrize(
    ("changes", "pool", "quant", "tolerance"),
    [
        pytest.param({}, mean, "F16", 1e-3, id="mean"),
        pytest.param({}, mean, "Q8_0", 2e-2, id="quantised"),
        pytest.param({"modules.json": None, POOLING: None}, mean, "F16", 1e-3, id="plain-bert"),
        pytest.param({POOLING: {"pooling_mode_cls_token": True}}, lambda s: s[0], "F16", 1e-3, id="cls"),
        pytest.param({POOLING: {"pooling_mode": "lasttoken"}}, lambda s: s[-1], "F16", 1e-3, id="last"),
        pytest.param({"tokenizer.json": unigram()}, mean, "F16", 1e-3, id="unigram"),
    ],
)
def test_an_encoder_computes_what_its_checkpoint_does(hub, changes, pool, quant, tolerance):
    hub.publish(REPOSITORY, files := repository(changes))
    with reame.Engine(resolve(REPOSITORY, quant=quant).path, threads=1) as engine:
        vectors = engine.embed(TEXTS).vectors
    for text, vector in zip(TEXTS, vectors, strict=True):
        expected = pool(forward(random_weights(), CONFIG, reference_tokens(files, text))[-1])
        assert vector == pytest.approx(expected / np.linalg.norm(expected), abs=tolerance)


@pytest.mark.parametrize(
    "tokenizer",
    [word_piece(), word_piece(lowercase=False), word_piece(strip_accents=False), unigram()],
    ids=["uncased", "cased", "accented", "unigram"],
)
def test_an_encoder_tokenises_as_its_tokenizer_json_does(hub, tokenizer):
    hub.publish(REPOSITORY, files := repository({"tokenizer.json": tokenizer}))
    texts = [
        *TEXTS,
        "HÉ hé he\u0301",
        "中文한 हिन्दी",
        " a\t\n b  ",
        "a🦙 🦙🦙 b",
        "[SEP] [PAD255] ##ing",
    ]
    with reame.Engine(resolve(REPOSITORY, quant="F16").path, threads=1) as engine:
        assert [engine.tokenize(text) for text in texts] == [reference_tokens(files, text) for text in texts]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"config.json": CONFIG | {"hidden_act": "relu"}}, 'hidden_act is "relu"'),
        ({"config.json": CONFIG | {"position_embedding_type": "relative_key"}}, "relative_key"),
        ({"config.json": CONFIG | {"num_attention_heads": 5}}, "5 heads"),
        ({"config.json": CONFIG | {"vocab_size": 50}}, "the model only 50"),
        ({"modules.json": [*MODULES, {"path": "3_Dense", "type": "models.Dense"}]}, "Normalize, Dense"),
        ({"modules.json": {"a": 1}}, "modules.json is malformed"),
        ({POOLING: {"pooling_mode_max_tokens": True}}, "pooling is max_tokens"),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True}}, "cls_token and mean"),
        ({POOLING: None}, "no 1_Pooling/config.json"),
        ({"tokenizer.json": {"model": {"type": "BPE"}}}, "tokenizer is BPE"),
        ({"tokenizer.json": word_piece(handle_chinese_chars=False)}, "normalizer"),
        ({"tokenizer.json": word_piece() | {"post_processor": None}}, "post-processor"),
        ({"tokenizer.json": unigram() | {"normalizer": {"type": "NFKC"}}}, "pre-tokenizer"),
    ],
)
def test_an_unsupported_encoder_is_refused_before_its_weights_are_fetched(hub, changes, message):
    hub.publish(REPOSITORY, repository(changes))
    with pytest.raises(ModelError, match=message):
        resolve(REPOSITORY)
    assert ("model.safetensors", 0) not in hub.transfers
