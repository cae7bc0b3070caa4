import json
from collections import Counter
from itertools import pairwise

import gguf
import pytest
from tokenizers import Tokenizer

from reame import _native
from reame.errors import ModelError
from reame.models import resolve
from tests.models.checkpoints import BYTE_LEVEL, CONFIG, added_token, byte_tokenizer, repository
from tests.models.texts import SAMPLES, random_texts
from tests.support.scripted import chat_tokens
from tests.support.tiny_models import byte_alphabet

TEXTS = SAMPLES + random_texts(50)
DIGITS = {"type": "Digits", "individual_digits": True}
SPACES = [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
WITH_BOS = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
}


def sequence(*steps):
    return {"type": "Sequence", "pretokenizers": steps}


def split_by_words(digits):
    pattern = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return sequence(split, BYTE_LEVEL | {"use_regex": False})


def bpe(alphabet, texts, *, model=None, **stages):
    """Joins the commonest pairs across word boundaries too, so that a wrong split changes the tokens."""
    known = set(alphabet)
    pairs = Counter(pair for text in texts for pair in pairwise(text) if known.issuperset(pair))
    merges = [pair for pair, _ in pairs.most_common(1500)]
    merges += [(a + b, b) for a, b in merges[:50]]
    tokens = ["<unk>", "<s>", "</s>", *alphabet, *map("".join, merges), "Hello"]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    return {
        "version": "1.0",
        "added_tokens": [
            *(added_token(index, token) for index, token in enumerate(tokens[:3])),
            added_token(len(tokens), "<tool>", special=False),
        ],
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, **(model or {})},
        **stages,
    }


def byte_level(**options):
    alphabet = byte_alphabet()
    return bpe(alphabet, ["".join(alphabet[byte] for byte in text.encode()) for text in TEXTS], **options)


def byte_fallback(**stages):
    alphabet = [*(f"<0x{byte:02X}>" for byte in range(256)), *"▁abcdefghijklmnopqrstuvwxyz0123456789é"]
    model = {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": True}
    return bpe(alphabet, [text.replace(" ", "▁") for text in TEXTS], model=model, **stages)


def sentencepiece(**stages):
    """An export from SentencePiece lists every way to make a piece from two others."""
    tokenizer = byte_fallback(**stages)
    pieces = tokenizer["model"]["vocab"]
    halves = [(piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece))]
    tokenizer["model"]["merges"] = [(a, b) for a, b in halves if a in pieces and b in pieces]
    return tokenizer


def gemma():
    """Its runs of spaces are added tokens, and its token for images lies beyond the embedding."""
    split = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}
    tokenizer = sentencepiece(normalizer=SPACES[1], pre_tokenizer=split, post_processor=WITH_BOS)
    tokenizer["added_tokens"].insert(3, added_token(tokenizer["model"]["vocab"]["▁▁"], "▁▁", special=False))
    tokenizer["added_tokens"].append(added_token(2048, "<image_soft_token>"))
    return tokenizer


@pytest.fixture
def imported(hub):
    def pull(files):
        hub.publish("acme/tiny", repository(CONFIG | {"vocab_size": 2048}, replace=files))
        return resolve("acme/tiny", quant="F16").path

    return pull


def native_tokenizer(path):
    return _native.Tokenizer(_native.Model(str(path)))


TOKENIZERS = {
    "gpt2": byte_level(pre_tokenizer=BYTE_LEVEL),
    "smollm": byte_level(pre_tokenizer=sequence(DIGITS, BYTE_LEVEL)),
    "qwen2": byte_level(pre_tokenizer=split_by_words(r"\p{N}")),
    "llama3": byte_level(
        pre_tokenizer=split_by_words(r"\p{N}{1,3}"),
        model={"ignore_merges": True},
        post_processor={"type": "Sequence", "processors": [BYTE_LEVEL, WITH_BOS]},
    ),
    "llama3-always-merging": byte_level(pre_tokenizer=split_by_words(r"\p{N}{1,3}")),
    "llama2": sentencepiece(normalizer={"type": "Sequence", "normalizers": SPACES}, post_processor=WITH_BOS),
    "gemma": gemma(),
    "no-space-prefix": sentencepiece(pre_tokenizer=METASPACE | {"prepend_scheme": "never"}),
}


@pytest.mark.parametrize("name", TOKENIZERS)
def test_an_import_tokenises_as_its_tokenizer_json_does(imported, name):
    ours = native_tokenizer(imported({"tokenizer.json": TOKENIZERS[name]}))
    reference = Tokenizer.from_str(json.dumps(TOKENIZERS[name])).compile()
    for text in [*TEXTS, "a<tool>b</s> c"]:
        assert ours.encode(text) == reference.encode(text).ids, text


def test_gemma_s_runs_of_spaces_are_written_as_spaces(imported):
    tokenizer = TOKENIZERS["gemma"]
    backend = _native.LlamaBackend(_native.Model(str(imported({"tokenizer.json": tokenizer}))), cells=64)

    assert backend.piece(tokenizer["model"]["vocab"]["▁▁"]) == b"  "


def test_text_that_continues_another_gains_no_leading_space(imported):
    ours = native_tokenizer(imported({"tokenizer.json": sentencepiece(pre_tokenizer=METASPACE)}))
    for text in SAMPLES:
        assert ours.encode("\n") + ours.encode(text, begins=False) == ours.encode(f"\n{text}")


def test_a_metaspace_import_agrees_on_text_that_starts_with_a_word(imported):
    tokenizer = sentencepiece(pre_tokenizer=METASPACE, post_processor=WITH_BOS)
    ours = native_tokenizer(imported({"tokenizer.json": tokenizer}))
    reference = Tokenizer.from_str(json.dumps(tokenizer)).compile()
    assert [ours.encode(text) for text in SAMPLES] == [reference.encode(text).ids for text in SAMPLES]


@pytest.mark.parametrize(
    "tokenizer",
    [
        byte_tokenizer() | {"pre_tokenizer": None},
        byte_tokenizer() | {"pre_tokenizer": BYTE_LEVEL | {"add_prefix_space": True}},
        byte_tokenizer() | {"pre_tokenizer": split_by_words(r"\p{N}{1,2}")},
        byte_tokenizer() | {"normalizer": {"type": "Lowercase"}},
        sentencepiece(pre_tokenizer=METASPACE | {"split": True}),
        byte_fallback(pre_tokenizer=METASPACE),
    ],
)
def test_a_tokenizer_that_would_split_differently_is_refused(imported, tokenizer):
    with pytest.raises(ModelError, match=r"of its tokenizer\.json is not supported"):
        imported({"tokenizer.json": tokenizer})


def template(mark):
    return f"{mark}{{% for message in messages %}}{{{{ message['content'] }}}}{{% endfor %}}"


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"chat_template": template("é")}},
        {
            "tokenizer_config.json": {"chat_template": template("old")},
            "chat_template.jinja": template("é").encode(),
        },
        {
            "tokenizer_config.json": {
                "chat_template": [
                    {"name": "rag", "template": template("rag")},
                    {"name": "default", "template": template("é")},
                ]
            }
        },
    ],
)
def test_the_chat_template_is_found(imported, files):
    assert chat_tokens(native_tokenizer(imported(files)), [("user", "hi")]) == list("éhi".encode())


def test_every_declared_end_token_is_recorded(imported):
    files = {
        "tokenizer_config.json": {"eos_token": {"content": "<stop2>"}},
        "generation_config.json": {"eos_token_id": [258, 259]},
    }
    fields = gguf.GGUFReader(imported(files)).fields
    ends = [fields[f"tokenizer.ggml.{key}_token_id"].contents() for key in ("eos", "eot", "eom")]
    assert ends == [259, 258, CONFIG["eos_token_id"]]


def test_suppressed_tokens_are_recorded(imported):
    fields = gguf.GGUFReader(imported({"generation_config.json": {"suppress_tokens": [7, 9, 99999]}})).fields
    assert fields["tokenizer.ggml.suppress_tokens"].contents() == [7, 9]
