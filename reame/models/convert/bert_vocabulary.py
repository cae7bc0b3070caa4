"""The WordPiece or Unigram tokenizer of a BERT encoder, as GGUF describes it."""

import base64
from dataclasses import dataclass
from pathlib import Path

import gguf
from gguf import TokenType

from reame.errors import ModelError
from reame.models.convert.pretokenizer import steps, unsupported
from reame.models.convert.settings import Json, interpreting, read_json
from reame.models.convert.vocabulary import list_tokens

_MERGE_SPACES = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
_NEVER = -1e9  # The score of a row that only pads the embedding, so that no text is spelt with it.


@dataclass(frozen=True)
class WordPiece:
    lowercase: bool
    strip_accents: bool

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("bert")
        writer.add_bool("tokenizer.ggml.normalizer.lowercase", self.lowercase)
        writer.add_bool("tokenizer.ggml.normalizer.strip_accents", self.strip_accents)


@dataclass(frozen=True)
class Unigram:
    scores: list[float]
    character_map: bytes
    """SentencePiece's compiled rules of normalisation."""

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("t5")
        writer.add_token_scores(self.scores)
        writer.add_add_space_prefix(True)
        writer.add_remove_extra_whitespaces(True)
        writer.add_precompiled_charsmap(self.character_map)


@dataclass(frozen=True)
class BertVocabulary:
    tokens: list[str]
    types: list[TokenType]
    scheme: WordPiece | Unigram
    first: int
    """With `last`, the markers around every text, such as [CLS] and [SEP]."""
    last: int
    unknown: int

    def describe(self, writer: gguf.GGUFWriter) -> None:
        self.scheme.describe(writer)
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.types)
        writer.add_bos_token_id(self.first)
        writer.add_eos_token_id(self.last)
        writer.add_sep_token_id(self.last)
        writer.add_unk_token_id(self.unknown)
        writer.add_add_bos_token(True)
        writer.add_add_eos_token(True)


def read_bert_vocabulary(folder: Path, size: int) -> BertVocabulary:
    """`size` is the height of the embedding, which may have rows that no token uses."""
    tokenizer = read_json(folder / "tokenizer.json")
    lowers_first = bool(read_json(folder / "sentence_bert_config.json").get("do_lower_case"))
    scheme: WordPiece | Unigram
    with interpreting("the tokenizer"):
        model = tokenizer["model"]
        if model["type"] == "WordPiece":
            indexes, scheme = model["vocab"], _word_piece(tokenizer, lowers_first)
            unknown = indexes[model["unk_token"]]
        elif model["type"] == "Unigram":
            indexes = {text: index for index, (text, _) in enumerate(model["vocab"])}
            scheme, unknown = _unigram(tokenizer, lowers_first, size), int(model["unk_id"])
        else:
            raise ModelError(
                f"its tokenizer is {model['type']}, and only WordPiece and Unigram are supported"
            )
        tokens, types = list_tokens(tokenizer, indexes, size)
        first, last = map(tokens.index, _markers(tokenizer))
        if isinstance(scheme, WordPiece):
            prefix = model.get("continuing_subword_prefix", "##")
            tokens = [
                _mark_start(text, prefix) if kind is TokenType.NORMAL else text
                for text, kind in zip(tokens, types, strict=True)
            ]
    return BertVocabulary(tokens, types, scheme, first, last, unknown)


def _mark_start(token: str, prefix: str) -> str:
    """WordPiece marks the pieces that continue a word, and llama.cpp those that begin one."""
    return token.removeprefix(prefix) if token.startswith(prefix) and token != prefix else f"▁{token}"


def _word_piece(tokenizer: Json, lowers_first: bool) -> WordPiece:
    if steps(tokenizer.get("pre_tokenizer")) != [{"type": "BertPreTokenizer"}]:
        raise unsupported("pre-tokenizer")
    match steps(tokenizer.get("normalizer")):
        case [{"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True} as step]:
            lowercase, strips = bool(step["lowercase"]), step.get("strip_accents")
            return WordPiece(lowercase or lowers_first, lowercase if strips is None else bool(strips))
    raise unsupported("normalizer")


def _unigram(tokenizer: Json, lowers_first: bool, size: int) -> Unigram:
    if lowers_first or tokenizer["model"].get("byte_fallback"):
        raise unsupported("Unigram model")
    pipeline = steps(tokenizer.get("normalizer")) + steps(tokenizer.get("pre_tokenizer"))
    match pipeline:
        case [
            {"type": "Precompiled", "precompiled_charsmap": str(rules)},
            spaces,
            {"type": "Metaspace", "replacement": "▁"} as marks,
        ] if spaces in ({"type": "WhitespaceSplit"}, _MERGE_SPACES) and _marks_first_word(marks):
            scores = [float(score) for _, score in tokenizer["model"]["vocab"]]
            return Unigram(scores + [_NEVER] * (size - len(scores)), base64.b64decode(rules))
    raise unsupported("pre-tokenizer")


def _marks_first_word(metaspace: Json) -> bool:
    return bool(metaspace.get("add_prefix_space", True)) and metaspace.get("prepend_scheme") != "never"


def _markers(tokenizer: Json) -> tuple[str, str]:
    match steps(tokenizer.get("post_processor")):
        case [{"cls": [str(first), _], "sep": [str(last), _]}]:
            return first, last
        case [{"single": [{"SpecialToken": {"id": str(first)}}, _, {"SpecialToken": {"id": str(last)}}]}]:
            return first, last
    raise unsupported("post-processor")
