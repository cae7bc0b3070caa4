"""The import of a real encoder."""

import json
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import reame
from reame.models.convert.safetensors import index_tensors
from tests.models.bert_checkpoints import forward
from tests.models.texts import SAMPLES, random_texts


@pytest.fixture(scope="module")
def original(minilm):
    """A function from the name of one of the repository's files to its path."""
    revision = json.loads(minilm.with_name(".pulled.json").read_text())["models"]["Q8_0"]["revision"]
    return lambda name: Path(
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name, revision=revision)
    )


@pytest.fixture
def engine(minilm):
    with reame.Engine(minilm, threads=1) as engine:
        yield engine


def test_it_tokenises_as_its_tokenizer_json_does(engine, original):
    reference = Tokenizer.from_file(str(original("tokenizer.json"))).compile()
    for text in [*(text[:100] for text in SAMPLES), *random_texts(2000)]:
        assert engine.tokenize(text) == reference.encode(text, padding=None, truncation=None).ids, text


def test_its_vectors_are_those_of_the_checkpoint(engine, original):
    config = json.loads(original("config.json").read_text())
    stored = index_tensors({"weights": original("model.safetensors")})
    weights = {name: next(tensor.read(rows=tensor.shape[0])) for name, tensor in stored.items()}
    texts = ["Where is my card?", SAMPLES[0], SAMPLES[6]]
    for text, vector in zip(texts, engine.embed(texts).vectors, strict=True):
        expected = forward(weights, config, engine.tokenize(text))[-1].mean(0)
        assert vector @ expected / np.linalg.norm(expected) > 0.999
