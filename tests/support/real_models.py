"""Tiny random-weight models with the real vocabularies and chat templates that come with llama.cpp."""

import re
import struct
from contextlib import closing
from functools import cache
from pathlib import Path

import gguf
from gguf import GGUFValueType, TokenType

from tests.support.tiny_models import Builder

_THIRD_PARTY = Path(__file__).parents[2] / "third_party"
# The submodule, or else what the build has fetched.
SOURCE, *_ = [*_THIRD_PARTY.glob("llama.cpp/models"), *_THIRD_PARTY.glob("fetched/*/models")]
# Those for speech take no conversation.
TEMPLATES = {
    path.stem: path.read_text()
    for path in sorted(SOURCE.glob("templates/*.jinja"))
    if not path.stem.endswith(("-tts", "-ASR"))
}

# llama.cpp has the vocabularies of few models. Any other gets Qwen's, with its template's markers added.
_VOCABULARIES = {
    "gemma-4": "gemma-4",
    "Phi-3": "phi-3",
    "Qwen3.5": "qwen35",
    "[Ll]lama-3": "llama-bpe",
    "gemma|[Mm]istral": "llama-spm",
}
_CONTROL = r"<[|\uff5c][\w▁|:]+[|\uff5c]>|\[/?[A-Z_]{4,}\]|<(?:start|end)_of_turn>"
_USER_DEFINED = r"</?[a-z][\w:|]+>"
_COMMON_TOKENS = 3000
_WIDTH = 32
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))


@cache
def _facts(vocabulary):
    """Each as (type, type of its items, value). gguf's own reader takes seconds for a vocabulary."""
    with (SOURCE / f"ggml-vocab-{vocabulary}.gguf").open("rb") as file:

        def number(code):
            return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]

        def value(kind):
            return file.read(number("Q")).decode() if kind == GGUFValueType.STRING else number(_NUMBERS[kind])

        def typed():
            if (kind := GGUFValueType(number("I"))) != GGUFValueType.ARRAY:
                return kind, None, value(kind)
            item = GGUFValueType(number("I"))
            return kind, item, [value(item) for _ in range(number("Q"))]

        file.seek(16)
        facts = {value(GGUFValueType.STRING): typed() for _ in range(number("Q"))}
    return {key: fact for key, fact in facts.items() if key.startswith(("tokenizer.ggml", "general.name"))}


@cache
def _abridged(vocabulary):
    """Its commonest tokens, its single characters and its special tokens. It loads a hundred times faster."""
    facts, keys = dict(_facts(vocabulary)), gguf.Keys.Tokenizer
    kept = [
        token
        for token, (text, kind) in enumerate(zip(facts[keys.LIST][2], facts[keys.TOKEN_TYPE][2], strict=True))
        if token < _COMMON_TOKENS
        or (len(text) == 1 and (text.isascii() or text == "▁"))
        or (kind != TokenType.NORMAL and not text.startswith("[PAD"))
    ]
    texts = {facts[keys.LIST][2][token] for token in kept}
    for key, (kind, item, value) in facts.items():
        if key == keys.MERGES:
            value = [each for each in value if texts.issuperset([each.replace(" ", ""), *each.split(" ")])]
        elif key in (keys.LIST, keys.TOKEN_TYPE, keys.SCORES):
            value = [value[token] for token in kept]
        elif key.endswith("_token_id"):
            value = kept.index(value)
        facts[key] = kind, item, value
    return facts


def markers_of(template):
    """Each with its type. As in real files, those that only appear inside a turn are user-defined."""
    return dict.fromkeys(re.findall(_USER_DEFINED, template), TokenType.USER_DEFINED) | dict.fromkeys(
        re.findall(_CONTROL, template), TokenType.CONTROL
    )


def vocabulary_for(template):
    return next((name for pattern, name in _VOCABULARIES.items() if re.search(pattern, template)), "qwen2")


def write_real_model(path, vocabulary, template="", *, whole=False, added=None, describe=lambda writer: None):
    """`added` has further tokens and their types. `describe` may add to the file's metadata."""
    facts, keys = dict(_facts(vocabulary) if whole else _abridged(vocabulary)), gguf.Keys.Tokenizer
    known = set(facts[keys.LIST][2])
    new = {text: kind for text, kind in (markers_of(template) | (added or {})).items() if text not in known}
    for key, more in {keys.LIST: new, keys.TOKEN_TYPE: new.values(), keys.SCORES: [0.0] * len(new)}.items():
        if key in facts:
            facts[key] = *facts[key][:2], [*facts[key][2], *more]

    with closing(gguf.GGUFWriter(path, "llama")) as writer:
        for key, (kind, item, value) in facts.items():
            writer.add_key_value(key, value, kind, item)
        if template:
            writer.add_chat_template(template)
        describe(writer)
        _add_weights(writer, len(known) + len(new))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path


def _add_weights(writer, vocabulary_size):
    writer.add_context_length(8192)
    writer.add_block_count(1)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    model = Builder(writer, seed=0)
    model.matrix("token_embd", vocabulary_size, _WIDTH)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        model.norm(name, _WIDTH)
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        model.matrix(f"blk.0.{name}", _WIDTH, _WIDTH)
