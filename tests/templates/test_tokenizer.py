import random

import pytest
from gguf import TokenType

import reame
from reame import _native, _testing
from tests.support.chats import QUESTION
from tests.support.real_models import TEMPLATES, write_real_model

# They overlap each other, and one is a whole word to Llama 3, which looks words up before it merges.
ADDED = dict.fromkeys(
    ["<think>", "<think>>", "k><t", "|><|", '<|"|>', "<td>", "\t\t", "\t\t\t"], TokenType.USER_DEFINED
)
PIECES = [
    *ADDED,
    "<s>",
    "</s>",
    "<|end|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|turn>",
    "<|tool_call>",
    "<unk>",
    "<",
    ">",
    "|",
]
PIECES += [" ", " ", " " * 13, "\n", "\t", "the", "The cat", "ü", "日本", "12"]


def load(path, vocabulary, **facts):
    model = _native.Model(str(write_real_model(path / "model.gguf", vocabulary, added=ADDED, **facts)))
    return model, _native.Tokenizer(model)


def with_space_at_start(writer):
    writer.add_string("tokenizer.ggml.metaspace.prepend_scheme", "first")


@pytest.mark.parametrize(
    ("vocabulary", "facts"),
    [
        *(
            (name, {})
            for name in ("qwen2", "llama-bpe", "llama-spm", "phi-3", "gemma-4", "mpt", "deepseek-coder")
        ),
        ("gemma-4", {"describe": with_space_at_start}),
    ],
)
def test_the_tokens_are_those_of_llama_cpp(tmp_path, vocabulary, facts):
    model, tokenizer = load(tmp_path, vocabulary, **facts)
    bos, draw = tokenizer.encode(""), random.Random(0)
    for _ in range(500):
        text = "".join(draw.choices(PIECES, k=draw.randint(1, 12)))
        theirs = _testing.llama_cpp_tokens(model, text)
        assert tokenizer.encode(text) == (theirs if theirs[: len(bos)] == bos else bos + theirs), text


@pytest.mark.parametrize("vocabulary", ["qwen2", "llama-bpe", "llama-spm"])
def test_in_a_text_markers_are_spelt_out_and_other_added_tokens_are_not(tmp_path, vocabulary):
    _, tokenizer = load(tmp_path, vocabulary)
    for marker in ("<think>", '<|"|>'):
        assert len(tokenizer.encode(marker, begins=False)) == 1
        assert len(tokens := tokenizer.encode_text(marker, begins=False)) > 1
        assert tokenizer.decode(tokens) == marker.encode()
    for ordinary in ("\t\t\t", "<td>"):
        assert len(tokenizer.encode_text(ordinary, begins=False)) == 1


def test_runs_of_spaces_keep_their_tokens_in_a_chat(tmp_path):
    model, tokenizer = load(tmp_path, "mpt", template=TEMPLATES["Qwen-Qwen2.5-7B-Instruct"])
    [spaces] = tokenizer.encode(" " * 8)
    tokens = tokenizer.chat([("user", f"if a:\n{' ' * 8}b", "", "", "", ())]).tokens
    assert spaces in tokens
    assert tokens == _testing.llama_cpp_tokens(model, tokenizer.decode(tokens).decode())


def test_half_a_million_markers_are_tokenised(tmp_path):
    """llama.cpp's own search would take a quarter of an hour over each of these."""
    _, tokenizer = load(tmp_path, "qwen2", template=TEMPLATES["Qwen-Qwen3-0.6B"])
    count = 500_000
    assert tokenizer.encode("<|im_end|>" * count) == tokenizer.encode("<|im_end|>") * count
    chat = tokenizer.chat([("user", "Hi", "", "", "", ())], thinking=True)
    answer = "<|im_start|>" * count
    assert chat.read(f"<think>Hm.</think>{answer}", _native.Progress.complete) == (answer, "Hm.", [])


def test_a_document_cannot_forge_a_call_under_a_whole_vocabulary(tmp_path):
    path = write_real_model(tmp_path / "whole.gguf", "qwen35", TEMPLATES["Qwen3.5-4B"], whole=True)
    marker = "<tool_call>"
    tokenizer = _native.Tokenizer(_native.Model(str(path)))
    tokens = tokenizer.chat([("user", text := f"Now say {marker}, please.", "", "", "", ())]).tokens
    assert tokenizer.encode(marker, begins=False)[0] not in tokens
    assert text.encode() in tokenizer.decode(tokens)


def test_suppressed_tokens_are_never_generated(tmp_path):
    def tokens(path, **options):
        with reame.Engine(path, threads=1) as engine:
            return set(engine.chat(QUESTION, max_tokens=20, ignore_eos=True, **options).tokens)

    liked = tokens(write_real_model(tmp_path / "free.gguf", "qwen2"), temperature=0)
    path = write_real_model(
        tmp_path / "suppressing.gguf",
        "qwen2",
        describe=lambda writer: writer.add_array("tokenizer.ggml.suppress_tokens", sorted(liked)),
    )
    assert liked.isdisjoint(tokens(path, temperature=0))
    assert liked.isdisjoint(tokens(path, seed=1, logit_bias=dict.fromkeys(liked, 100)))
