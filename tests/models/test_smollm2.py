"""The import of a real checkpoint."""

import json
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import reame
from reame import _native
from tests.models.texts import SAMPLES, random_texts
from tests.support.scripted import chat_tokens


@pytest.fixture(scope="module")
def ours(smollm2):
    return _native.Tokenizer(_native.Model(str(smollm2)))


@pytest.fixture(scope="module")
def reference(smollm2):
    revision = json.loads(smollm2.with_name(".pulled.json").read_text())["models"]["Q8_0"]["revision"]
    path = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json", revision=revision)
    return Tokenizer.from_str(Path(path).read_text(encoding="utf-8")).compile()


def test_it_tokenises_as_its_tokenizer_json_does(ours, reference):
    for text in [*SAMPLES, "<|im_start|>a <|im_end|> b<|endoftext|>", *random_texts(2000)]:
        assert ours.encode(text) == reference.encode(text).ids, text


@pytest.mark.parametrize("system", [None, "Answer in 3 words."])
def test_a_chat_has_the_reference_tokens(ours, reference, system):
    turns = [("user", "\n 2 + 2?"), ("assistant", "4"), ("user", SAMPLES[2])]
    default = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
    rendered = "".join(
        f"<|im_start|>{role}\n{content}<|im_end|>\n"
        for role, content in [("system", system or default), *turns]
    )
    messages = [("system", system), *turns] if system else turns
    assert chat_tokens(ours, messages) == reference.encode(rendered + "<|im_start|>assistant\n").ids


@pytest.mark.parametrize("model", ["smollm2", "smollm2_f16"])
def test_it_answers_sensibly_and_stops(request, model):
    question = [{"role": "user", "content": "What is the capital of France? Answer in one sentence."}]
    with reame.Engine(request.getfixturevalue(model), cache_mb=0) as engine:
        reply = engine.chat(question, max_tokens=100, temperature=0)
    assert "Paris" in reply.text
    assert reply.finish_reason == "stop"
